// The kernel memory_probe::act, for preloading into a runner. It uses memory in the way that $PROBE names.
#include <executorch/runtime/kernel/kernel_runtime_context.h>
#include <executorch/runtime/kernel/operator_registry.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <string_view>
#include <thread>
#include <vector>

namespace {

namespace et = executorch::runtime;

constexpr size_t kMiB = 1 << 20;

char* map(size_t size, int protection = PROT_READ | PROT_WRITE) {
  return static_cast<char*>(mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

void* touched(void* memory, size_t size) {
  return std::memset(memory, 1, size);
}

// Each call has a size of its own, by which a test finds it.
void use_every_function(et::KernelRuntimeContext& context) {
  std::free(std::malloc(10001));
  std::free(std::calloc(2, 5001));
  std::free(std::realloc(std::malloc(10003), 10004));
  std::free(memalign(64, 10005));
  std::free(aligned_alloc(2, 10006));
  void* aligned = nullptr;
  if (posix_memalign(&aligned, 64, 10007) == 0) std::free(aligned);
  delete[] new char[10008];
  void* kept = std::malloc(10009);
  if (std::realloc(kept, PTRDIFF_MAX) == nullptr) std::free(kept);
  (void)context.allocate_temp(10010);
  std::thread([] { std::free(std::malloc(10011)); }).join();

  char* pages = map(7 * kMiB);
  munmap(pages + kMiB, 4 * kMiB);
  munmap(pages, 7 * kMiB);
  munmap(mremap(map(3 * kMiB), 3 * kMiB, 5 * kMiB, MREMAP_MAYMOVE), 5 * kMiB);
  munmap(map(1024 * kMiB, PROT_NONE), 1024 * kMiB);

  if (const pid_t child = fork(); child == 0) {
    for (int i = 0; i < 5000; ++i) std::free(std::malloc(10012));
    _exit(0);
  } else {
    waitpid(child, nullptr, 0);
  }
}

// Many small blocks at once, freed in another order. $PROBE_BLOCKS of them, each of 100 bytes.
void churn() {
  std::vector<void*> blocks(std::atoi(std::getenv("PROBE_BLOCKS")));
  for (void*& block : blocks) block = touched(std::malloc(100), 100);
  for (size_t start : {1, 0}) {
    for (size_t i = start; i < blocks.size(); i += 2) std::free(blocks[i]);
  }
}

void act(et::KernelRuntimeContext& context, et::Span<et::EValue*>) {
  static int call = 0;
  ++call;
  const std::string_view probe = std::getenv("PROBE");
  if (probe == "functions" && call == 1) use_every_function(context);
  if (probe == "spike" && call == 3) std::free(touched(std::malloc(40 * kMiB), 24 * kMiB));
  if (probe == "leak") touched(std::malloc(5000), 5000);
  if (probe == "cache" && call <= 2) touched(std::malloc(5000), 5000);
  if (probe == "churn") churn();
  if (probe == "hidden" && call == 1) {
    const long pages =
        syscall(SYS_mmap, 0, 16 * kMiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    touched(reinterpret_cast<void*>(pages), 16 * kMiB);
  }
}

const et::Error kRegistered = et::register_kernel(et::Kernel("memory_probe::act.out", act));

}  // namespace
