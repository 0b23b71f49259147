#include <charconv>
#include <cstdlib>

#include "core/failure.h"
#include "core/json.h"

namespace ptebench {
namespace {

void append_utf8(uint32_t code, std::string& out) {
  if (code < 0x80) {
    out += static_cast<char>(code);
    return;
  }
  const int continuations = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr uint32_t kLead[] = {0, 0xc0, 0xe0, 0xf0};
  out += static_cast<char>(kLead[continuations] | code >> (6 * continuations));
  for (int i = continuations - 1; i >= 0; --i) out += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
}

class JsonParser {
 public:
  explicit JsonParser(std::string_view text) : text_(text) {}

  Json document() {
    Json result = value(0);
    skip_space();
    if (at_ != text_.size()) fail();
    return result;
  }

 private:
  static constexpr int kDeepest = 64;

  [[noreturn]] void fail() const { throw Failure("invalid JSON at byte " + std::to_string(at_)); }

  void skip_space() { at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size()); }

  bool take(std::string_view token) {
    if (text_.substr(at_, token.size()) != token) return false;
    at_ += token.size();
    return true;
  }

  bool accept(std::string_view token) {
    skip_space();
    return take(token);
  }

  void require(std::string_view token) {
    if (!accept(token)) fail();
  }

  char next() {
    if (at_ == text_.size()) fail();
    return text_[at_++];
  }

  Json value(int depth) {
    if (depth > kDeepest) fail();
    if (accept("null")) return nullptr;
    if (accept("true")) return true;
    if (accept("false")) return false;
    if (accept("\"")) return string();
    if (accept("[")) return array(depth);
    if (accept("{")) return object(depth);
    return number();
  }

  Json array(int depth) {
    Json result = Json::array();
    if (accept("]")) return result;
    do {
      result.push(value(depth + 1));
    } while (accept(","));
    require("]");
    return result;
  }

  Json object(int depth) {
    Json result = Json::object();
    if (accept("}")) return result;
    do {
      require("\"");
      const std::string key = string();
      require(":");
      result.set(key, value(depth + 1));
    } while (accept(","));
    require("}");
    return result;
  }

  Json number() {
    const std::string token(text_.substr(at_, text_.find_first_not_of("+-.0123456789eE", at_) - at_));
    const char* end = token.data() + token.size();
    char* real_end = nullptr;
    const double real = std::strtod(token.c_str(), &real_end);
    if (token.empty() || real_end != end) fail();
    at_ += token.size();
    int64_t integer = 0;
    const auto parsed = std::from_chars(token.data(), end, integer);
    return parsed.ec == std::errc() && parsed.ptr == end ? Json(integer) : Json(real);
  }

  std::string string() {
    constexpr std::string_view kEscapes = "\"\\/bfnrt", kMeanings = "\"\\/\b\f\n\r\t";
    std::string out;
    for (char c = next(); c != '"'; c = next()) {
      if (c != '\\') {
        out += c;
      } else if (take("u")) {
        unicode_escape(out);
      } else {
        const size_t index = kEscapes.find(next());
        if (index == kEscapes.npos) fail();
        out += kMeanings[index];
      }
    }
    return out;
  }

  void unicode_escape(std::string& out) {
    const uint32_t code = four_hex_digits();
    if (code >= 0xd800 && code < 0xdc00 && take("\\u")) {
      append_utf8(0x10000 + ((code & 0x3ff) << 10 | (four_hex_digits() & 0x3ff)), out);
    } else if (code >= 0xdc80 && code <= 0xdcff) {
      out += static_cast<char>(code);  // how Python spells a byte of a path that is not UTF-8
    } else {
      append_utf8(code, out);
    }
  }

  uint32_t four_hex_digits() {
    const char digits[] = {next(), next(), next(), next()};
    uint32_t code = 0;
    if (std::from_chars(digits, digits + 4, code, 16).ptr != digits + 4) fail();
    return code;
  }

  std::string_view text_;
  size_t at_ = 0;
};

}  // namespace

Json Json::parse(std::string_view text) {
  return JsonParser(text).document();
}

}  // namespace ptebench
