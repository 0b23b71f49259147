#include "core/pass.h"

namespace ptebench {
namespace {

std::vector<std::pair<const char*, Pass>>& registered_passes() {
  static std::vector<std::pair<const char*, Pass>> passes;
  return passes;
}

}  // namespace

PassRegistration::PassRegistration(const char* name, Pass pass) {
  registered_passes().emplace_back(name, pass);
}

Pass find_pass(const std::string& name) {
  for (const auto& [known, pass] : registered_passes()) {
    if (name == known) return pass;
  }
  throw Failure("this runner has no \"" + name + "\" pass",
                "Build it again with this version's `orchestrate runner build`, or leave the pass out.");
}

}  // namespace ptebench
