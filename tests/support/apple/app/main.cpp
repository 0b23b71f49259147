// Stands in for ios/Sources/main.mm.
#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "request.h"

int main(int argc, char** argv) {
  if (argc == 2) std::thread([&] { _exit(ptebench_serve_request(std::getenv("HOME"), argv[1])); }).detach();
  while (true) pause();
}
