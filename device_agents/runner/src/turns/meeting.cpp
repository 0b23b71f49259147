#include "turns/meeting.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>

namespace ptebench {
namespace {

constexpr int kLookMilliseconds = 20;
constexpr useconds_t kRetryMicroseconds = 500;

// On Linux the name is in no folder, as Android's shell may create neither a socket nor a FIFO in its own.
sockaddr_un address_of(const Job& job) {
#ifdef __linux__
  const std::string prefix(1, '\0');
#else
  const std::string prefix = "/tmp/";
#endif
  const std::string name = prefix + "ptebench-" + job["meeting"].as_string();
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  name.copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

int checked(int result) {
  if (result < 0) throw Failure(std::string("cannot use a local socket: ") + std::strerror(errno));
  return result;
}

// Until the two are connected, only the agent's marker shows that one of them has ended.
void expect_other_side(const Job& job) {
  for (const char* marker : {"/exited.0", "/exited.1"}) {
    if (access((job["shared_dir"].as_string() + marker).c_str(), F_OK) == 0) throw other_side_ended();
  }
}

int await_call(const Job& job, const sockaddr_un& address) {
  pollfd listener{checked(socket(AF_UNIX, SOCK_STREAM, 0)), POLLIN, 0};
  checked(bind(listener.fd, reinterpret_cast<const sockaddr*>(&address), sizeof address));
  checked(listen(listener.fd, 1));
  while (poll(&listener, 1, kLookMilliseconds) <= 0) expect_other_side(job);
  const int connection = checked(accept(listener.fd, nullptr, nullptr));
  close(listener.fd);
  if (address.sun_path[0] != '\0') unlink(address.sun_path);
  return connection;
}

int call(const Job& job, const sockaddr_un& address) {
  while (true) {
    const int connection = checked(socket(AF_UNIX, SOCK_STREAM, 0));
    const int result = connect(connection, reinterpret_cast<const sockaddr*>(&address), sizeof address);
    if (result == 0) return connection;
    if (errno != ECONNREFUSED && errno != ENOENT) checked(result);
    close(connection);
    expect_other_side(job);
    usleep(kRetryMicroseconds);
  }
}

}  // namespace

int meet_other_side(const Job& job) {
  // The side that loads first listens, and so has nothing left to wait for once it is called.
  const bool listens = job["side"].as_int() == job["loads_first"].as_int();
  return listens ? await_call(job, address_of(job)) : call(job, address_of(job));
}

Failure other_side_ended() {
  return Failure("the other side of the pair ended early", "Its own result says why.");
}

}  // namespace ptebench
