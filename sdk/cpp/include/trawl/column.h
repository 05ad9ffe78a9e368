// Views into the bytes of a response. Each is valid while that Response, or a copy of it, lives.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace trawl {

using Timestamp = std::chrono::time_point<std::chrono::system_clock, std::chrono::microseconds>;

/// Numbers that lie side by side. It converts to C++20's std::span.
template <class T>
class Span {
 public:
  Span() = default;
  Span(const T* data, std::size_t size) : data_(data), size_(size) {}

  const T* data() const { return data_; }
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  const T& operator[](std::size_t i) const { return data_[i]; }
  Span slice(std::size_t from, std::size_t to) const { return {data_ + from, to - from}; }

 private:
  const T* data_ = nullptr;
  std::size_t size_ = 0;
};

/// Strings that lie end to end.
class Strings {
 public:
  class Iterator;

  Strings() = default;
  Strings(const char* text, Span<std::uint32_t> ends, std::uint32_t start = 0)
      : text_(text), ends_(ends), start_(start) {}

  std::size_t size() const { return ends_.size(); }
  bool empty() const { return ends_.empty(); }
  Iterator begin() const;
  Iterator end() const;
  std::string_view operator[](std::size_t i) const { return {text_ + start(i), ends_[i] - start(i)}; }
  Strings slice(std::size_t from, std::size_t to) const { return {text_, ends_.slice(from, to), start(from)}; }

 private:
  std::uint32_t start(std::size_t i) const { return i == 0 ? start_ : ends_[i - 1]; }

  const char* text_ = nullptr;
  Span<std::uint32_t> ends_;
  std::uint32_t start_ = 0;
};

class Strings::Iterator {
 public:
  using iterator_category = std::input_iterator_tag;
  using value_type = std::string_view;
  using difference_type = std::ptrdiff_t;
  using pointer = void;
  using reference = std::string_view;

  Iterator() = default;
  Iterator(const Strings& strings, std::size_t i) : strings_(strings), i_(i) {}

  std::string_view operator*() const { return strings_[i_]; }
  Iterator& operator++() { return *this = {strings_, i_ + 1}; }
  Iterator operator++(int) { return {strings_, i_++}; }
  bool operator==(const Iterator& other) const { return i_ == other.i_; }
  bool operator!=(const Iterator& other) const { return i_ != other.i_; }

 private:
  Strings strings_;
  std::size_t i_ = 0;
};

inline Strings::Iterator Strings::begin() const { return {*this, 0}; }
inline Strings::Iterator Strings::end() const { return {*this, size()}; }

/// Null is a column of nothing but nulls, and EmptyList one of lists with no elements.
enum class Type : std::uint8_t { Null, Bool, Int, Float, Time, String, Text, Strings, Ints, Floats, EmptyList };

/// A field's values. It uses the views that its type needs, where a null keeps its place with arbitrary contents.
struct Column {
  std::string_view name;
  Type type = Type::Null;
  std::size_t size = 0;

  Span<std::uint8_t> nulls;  ///< Empty if none is null.
  Span<std::uint8_t> bools;
  Span<std::int64_t> ints;        ///< Int, Time in microseconds since 1970, and the elements of Ints.
  Span<double> floats;            ///< Float, and the elements of Floats.
  Strings strings;                ///< String and Text, and the elements of Strings.
  Span<std::uint32_t> list_ends;  ///< How many elements the lists up to and including each one hold.

  bool is_null(std::size_t i) const { return !nulls.empty() && nulls[i] != 0; }

  /// Returns value i, or nothing if it is null. T is bool, std::int64_t, double (also for an Int), Timestamp,
  /// std::string_view, Strings, Span<std::int64_t> or Span<double>. Throws std::invalid_argument if it is
  /// not the column's type, and std::out_of_range if there is no such value.
  template <class T>
  std::optional<T> get(std::size_t i) const {
    if (i >= size) throw std::out_of_range("the column " + std::string(name) + " has no such row");
    if (type == Type::Null) return std::nullopt;
    const T value = read<T>(i);
    return is_null(i) ? std::nullopt : std::optional<T>(value);
  }

 private:
  template <class T>
  T read(std::size_t i) const {
    if constexpr (std::is_same_v<T, bool>) {
      if (type == Type::Bool) return bools[i] != 0;
    } else if constexpr (std::is_same_v<T, std::int64_t>) {
      if (type == Type::Int) return ints[i];
    } else if constexpr (std::is_same_v<T, double>) {
      if (type == Type::Float) return floats[i];
      if (type == Type::Int) return static_cast<double>(ints[i]);
    } else if constexpr (std::is_same_v<T, Timestamp>) {
      if (type == Type::Time) return Timestamp(std::chrono::microseconds(ints[i]));
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      if (type == Type::String || type == Type::Text) return strings[i];
    } else if constexpr (std::is_same_v<T, Strings>) {
      if (type == Type::Strings || type == Type::EmptyList) return list(strings, i);
    } else if constexpr (std::is_same_v<T, Span<std::int64_t>>) {
      if (type == Type::Ints || type == Type::EmptyList) return list(ints, i);
    } else {
      static_assert(std::is_same_v<T, Span<double>>, "no column has values of this type");
      if (type == Type::Floats || type == Type::EmptyList) return list(floats, i);
    }
    throw std::invalid_argument("the column " + std::string(name) + " has values of another type");
  }

  template <class Elements>
  Elements list(const Elements& elements, std::size_t i) const {
    return elements.slice(i == 0 ? 0 : list_ends[i - 1], list_ends[i]);
  }
};

}  // namespace trawl
