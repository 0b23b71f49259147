// Stand-in: CommonCrypto's SHA-256 calls are OpenSSL's under other names.
#pragma once

#include <cstddef>
#include <cstdint>

#define CC_SHA256_DIGEST_LENGTH 32
#define CC_SHA256_Init SHA256_Init
#define CC_SHA256_Update SHA256_Update
#define CC_SHA256_Final SHA256_Final

using CC_LONG = uint32_t;

struct CC_SHA256_CTX {
  uint64_t opaque[16];
};

extern "C" {
int SHA256_Init(CC_SHA256_CTX* context);
int SHA256_Update(CC_SHA256_CTX* context, const void* data, size_t size);
int SHA256_Final(unsigned char* digest, CC_SHA256_CTX* context);
}
