// The app's work, in portable C++ so that it is tested on any host. docs/ios.md describes the files.
#pragma once

// Serves Documents/request-TOKEN under `home`, if it is there, and returns the app's exit status.
extern "C" int ptebench_serve_request(const char* home, const char* token);
