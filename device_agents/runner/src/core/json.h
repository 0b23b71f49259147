// Just enough JSON for job and result files. The SDK ships no JSON library, and a host needs only a compiler.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace ptebench {

class Json {
 public:
  struct Member;

  Json();
  Json(std::nullptr_t);
  Json(bool value);
  Json(double value);  // NaN and infinity become null
  Json(const char* value);
  Json(std::string value);

  template <typename T, std::enable_if_t<std::is_integral_v<T> && !std::is_same_v<T, bool>, int> = 0>
  Json(T value) : Json() {
    kind_ = Kind::Integer;
    integer_ = static_cast<int64_t>(value);
  }

  template <typename T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}

  template <typename T>
  Json(const std::vector<T>& values) : Json(array()) {
    for (const T& value : values) push(value);
  }

  // Out of line, like the rest: inlined at every use they would double the time of a first build.
  Json(const Json&);
  Json(Json&&) noexcept;
  Json& operator=(const Json&);
  Json& operator=(Json&&) noexcept;
  ~Json();

  static Json array();
  static Json object(std::initializer_list<Member> members = {});
  static Json parse(std::string_view text);
  std::string dump() const;

  bool is_null() const { return kind_ == Kind::Null; }
  bool is_object() const { return kind_ == Kind::Object; }

  // These throw Failure for a value of another kind.
  bool as_bool() const;
  int64_t as_int() const;
  double as_double() const;
  const std::string& as_string() const;
  const std::vector<Json>& items() const;      // null has none
  const std::vector<Member>& members() const;  // null has none

  // The same, with a value to stand for null.
  bool bool_or(bool fallback) const;
  int64_t int_or(int64_t fallback) const;
  double double_or(double fallback) const;
  std::string string_or(const std::string& fallback) const;

  const Json& operator[](std::string_view key) const;  // null when absent
  Json& set(std::string_view key, Json value);
  Json& update(const Json& other);
  Json& push(Json value);

 private:
  enum class Kind { Null, Bool, Integer, Real, String, Array, Object };

  void expect(Kind kind, const char* name) const;
  void write(std::string& out) const;

  Kind kind_ = Kind::Null;
  int64_t integer_ = 0;
  double real_ = 0;
  std::string string_;
  std::vector<Json> items_;
  std::vector<Member> members_;
};

struct Json::Member {
  std::string key;
  Json value;
};

}  // namespace ptebench
