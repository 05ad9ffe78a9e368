#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "trawl/column.h"

namespace trawl {

/// The value of a parameter. It converts implicitly from each type that one can have.
struct Value {
  Value(std::nullptr_t = nullptr) {}
  Value(const char* text) {
    if (text != nullptr) held = std::string(text);
  }
  Value(std::string text) : held(std::move(text)) {}
  Value(std::string_view text) : held(std::string(text)) {}
  Value(std::vector<std::string> list) : held(std::move(list)) {}
  Value(std::vector<std::int64_t> list) : held(std::move(list)) {}
  Value(std::vector<double> list) : held(std::move(list)) {}
  Value(const std::vector<float>& list) : held(std::vector<double>(list.begin(), list.end())) {}

  template <class Duration>
  Value(std::chrono::time_point<std::chrono::system_clock, Duration> time)
      : held(std::chrono::floor<std::chrono::microseconds>(time)) {}

  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  Value(T number) {
    if constexpr (std::is_same_v<T, bool>) {
      held = number;
    } else if constexpr (std::is_floating_point_v<T>) {
      held = static_cast<double>(number);
    } else if (const auto whole = static_cast<std::int64_t>(number); std::is_signed_v<T> || whole >= 0) {
      held = whole;
    } else {
      held = std::to_string(number);  // an id from 2^63, as a node reads one in JSON
    }
  }

  std::variant<std::nullptr_t, bool, std::int64_t, double, Timestamp, std::string, std::vector<std::string>,
               std::vector<std::int64_t>, std::vector<double>>
      held;
};

/// A request to run a DAG. Give either stored or dag.
struct Query {
  std::string stored{};  ///< The name of a stored DAG, or of an experiment.
  std::map<std::string, Value> params{};
  std::chrono::nanoseconds timeout = std::chrono::milliseconds(500);  ///< How long a node may work.

  std::string dag{};          ///< The JSON of a DAG. Nodes cache plans by this text, so put what varies in params.
  std::string json_params{};  ///< A JSON object of further parameters, such as the instances of a template.
  std::optional<Timestamp> now{};  ///< What now() returns in expressions.
  bool partial = false;       ///< Accepts an answer from fewer than all shards.
  std::string variant{};      ///< Forces one of the experiment's variants.
  std::uint32_t debug = 0;    ///< Asks for a trace with so many candidates of each node.
  std::vector<std::string> why{};  ///< Ids of which to explain, node by node, what became of them.
};

}  // namespace trawl
