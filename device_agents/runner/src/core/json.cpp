#include "core/json.h"

#include <cmath>
#include <cstdio>

#include "core/failure.h"

namespace ptebench {
namespace {

// The length of the well-formed UTF-8 character that starts `text`, or 0.
size_t utf8_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  uint32_t code = lead & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  constexpr uint32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < kSmallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

// Names come from model files and cut-off log lines, so they may hold any bytes.
void write_string(std::string_view text, std::string& out) {
  out += '"';
  while (!text.empty()) {
    const size_t length = utf8_length(text);
    const auto first = static_cast<unsigned char>(text[0]);
    if (length == 0) {
      out += "\\ufffd";
    } else if (first < 0x20) {
      char escape[8];
      std::snprintf(escape, sizeof escape, "\\u%04x", first);
      out += escape;
    } else {
      if (first == '"' || first == '\\') out += '\\';
      out += text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  out += '"';
}

}  // namespace

Json::Json() = default;
Json::Json(std::nullptr_t) {}
Json::Json(bool value) : kind_(Kind::Bool), integer_(value) {}
Json::Json(double value) : kind_(std::isfinite(value) ? Kind::Real : Kind::Null), real_(value) {}
Json::Json(const char* value) : Json(value ? Json(std::string(value)) : Json()) {}
Json::Json(std::string value) : kind_(Kind::String), string_(std::move(value)) {}
Json::Json(const Json&) = default;
Json::Json(Json&&) noexcept = default;
Json& Json::operator=(const Json&) = default;
Json& Json::operator=(Json&&) noexcept = default;
Json::~Json() = default;

Json Json::array() {
  Json result;
  result.kind_ = Kind::Array;
  return result;
}

Json Json::object(std::initializer_list<Member> members) {
  Json result;
  result.kind_ = Kind::Object;
  result.members_ = members;
  return result;
}

void Json::expect(Kind kind, const char* name) const {
  if (kind_ != kind) {
    throw Failure("the job file has " + dump().substr(0, 60) + " where " + name + " belongs");
  }
}

bool Json::as_bool() const {
  expect(Kind::Bool, "true or false");
  return integer_ != 0;
}

int64_t Json::as_int() const {
  expect(Kind::Integer, "a whole number");
  return integer_;
}

double Json::as_double() const {
  if (kind_ == Kind::Integer) return static_cast<double>(integer_);
  expect(Kind::Real, "a number");
  return real_;
}

const std::string& Json::as_string() const {
  expect(Kind::String, "a string");
  return string_;
}

const std::vector<Json>& Json::items() const {
  if (!is_null()) expect(Kind::Array, "a list");
  return items_;
}

const std::vector<Json::Member>& Json::members() const {
  if (!is_null()) expect(Kind::Object, "an object");
  return members_;
}

bool Json::bool_or(bool fallback) const {
  return is_null() ? fallback : as_bool();
}
int64_t Json::int_or(int64_t fallback) const {
  return is_null() ? fallback : as_int();
}
double Json::double_or(double fallback) const {
  return is_null() ? fallback : as_double();
}
std::string Json::string_or(const std::string& fallback) const {
  return is_null() ? fallback : as_string();
}

const Json& Json::operator[](std::string_view key) const {
  static const Json kAbsent;
  for (const Member& member : members()) {
    if (member.key == key) return member.value;
  }
  return kAbsent;
}

Json& Json::set(std::string_view key, Json value) {
  if (is_null()) kind_ = Kind::Object;
  expect(Kind::Object, "an object");
  for (Member& member : members_) {
    if (member.key == key) {
      member.value = std::move(value);
      return *this;
    }
  }
  members_.push_back({std::string(key), std::move(value)});
  return *this;
}

Json& Json::update(const Json& other) {
  for (const Member& member : other.members()) set(member.key, member.value);
  return *this;
}

Json& Json::push(Json value) {
  if (is_null()) kind_ = Kind::Array;
  expect(Kind::Array, "a list");
  items_.push_back(std::move(value));
  return *this;
}

std::string Json::dump() const {
  std::string out;
  write(out);
  return out;
}

void Json::write(std::string& out) const {
  char number[32];
  switch (kind_) {
    case Kind::Null:
      out += "null";
      break;
    case Kind::Bool:
      out += integer_ ? "true" : "false";
      break;
    case Kind::Integer:
      out += std::to_string(integer_);
      break;
    case Kind::Real:
      std::snprintf(number, sizeof number, "%.17g", real_);
      out += number;
      break;
    case Kind::String:
      write_string(string_, out);
      break;
    case Kind::Array:
      out += '[';
      for (const Json& item : items_) {
        if (&item != items_.data()) out += ',';
        item.write(out);
      }
      out += ']';
      break;
    case Kind::Object:
      out += '{';
      for (const Member& member : members_) {
        if (&member != members_.data()) out += ',';
        write_string(member.key, out);
        out += ':';
        member.value.write(out);
      }
      out += '}';
      break;
  }
}

}  // namespace ptebench
