#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "trawl/column.h"
#include "trawl/error.h"

namespace trawl {

/// The scores that one recall node gave.
struct Channel {
  std::string_view name;
  Span<std::uint32_t> rows;  ///< The candidates of the chunk that it found, in order.
  Span<double> scores;
};

/// Consecutive candidates of an output, as columns.
struct Chunk {
  Strings ids;
  Span<double> scores;
  std::vector<Column> fields;
  std::vector<Channel> channels;

  std::size_t size() const { return ids.size(); }

  /// Throws std::out_of_range if the DAG does not return the field.
  const Column& field(std::string_view name) const {
    const auto found = std::find_if(fields.begin(), fields.end(), [&](const Column& c) { return c.name == name; });
    if (found == fields.end()) throw std::out_of_range("the DAG returns no field " + std::string(name));
    return *found;
  }
};

/// One row of a chunk.
struct Candidate {
  const Chunk* chunk = nullptr;
  std::size_t row = 0;

  std::string_view id() const { return chunk->ids[row]; }
  double score() const { return chunk->scores[row]; }

  /// See Column::get.
  template <class T>
  std::optional<T> field(std::string_view name) const {
    return chunk->field(name).get<T>(row);
  }

  /// Returns the score from a recall node, or nothing if that did not find the candidate.
  std::optional<double> channel(std::string_view name) const {
    for (const Channel& c : chunk->channels) {
      if (c.name != name) continue;
      const std::uint32_t* at = std::lower_bound(c.rows.begin(), c.rows.end(), row);
      if (at != c.rows.end() && *at == row) return c.scores[static_cast<std::size_t>(at - c.rows.begin())];
    }
    return std::nullopt;
  }
};

/// The candidates of one output node, best first.
struct Output {
  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = Candidate;
    using difference_type = std::ptrdiff_t;
    using pointer = const Candidate*;
    using reference = Candidate;

    explicit Iterator(const Chunk* chunk = nullptr) : at_{chunk, 0} {}

    Candidate operator*() const { return at_; }
    const Candidate* operator->() const { return &at_; }
    Iterator& operator++() {
      if (++at_.row == at_.chunk->size()) at_ = {at_.chunk + 1, 0};
      return *this;
    }
    Iterator operator++(int) {
      const Iterator before = *this;
      ++*this;
      return before;
    }
    bool operator==(const Iterator& other) const { return at_.chunk == other.at_.chunk && at_.row == other.at_.row; }
    bool operator!=(const Iterator& other) const { return !(*this == other); }

   private:
    Candidate at_;
  };

  std::string_view node;
  std::vector<Chunk> chunks;  ///< None is empty. A result of up to about 128 KiB has at most one for each output.
  std::size_t count = 0;

  std::size_t size() const { return count; }
  bool empty() const { return count == 0; }
  Iterator begin() const { return Iterator(chunks.data()); }
  Iterator end() const { return Iterator(chunks.data() + chunks.size()); }
};

/// The answer to a query. It owns the bytes that its views point into, and shares them with its copies.
struct Response {
  std::vector<Output> outputs;
  std::string_view release;
  std::string_view variant;  ///< The one that answered, if the query named an experiment.
  std::uint32_t shards = 0;
  std::uint32_t answered = 0;   ///< Less than shards in a partial answer.
  std::vector<Error> degraded;  ///< The failures of optional nodes, which were skipped.
  std::vector<std::string_view> warnings;
  std::string_view why;    ///< As JSON, for the ids of Query::why.
  std::string_view trace;  ///< As JSON, under Query::debug.
  std::string_view trace_id;
  std::chrono::nanoseconds took{};  ///< The node's own time.
  std::shared_ptr<const void> bytes;

  /// Throws std::out_of_range if the DAG has no such output.
  const Output& operator[](std::string_view node) const& {
    const auto found = std::find_if(outputs.begin(), outputs.end(), [&](const Output& o) { return o.node == node; });
    if (found == outputs.end()) throw std::out_of_range("the DAG has no output " + std::string(node));
    return *found;
  }

  /// Keep the response in a variable first, or the output would outlive it.
  const Output& operator[](std::string_view node) const&& = delete;
};

/// The reply to a batch.
struct Applied {
  std::uint32_t applied = 0;                 ///< How many rows the batch had.
  std::vector<std::string> ignored_columns;  ///< Those of its columns that the table does not have.
  std::uint32_t not_found = 0;               ///< Its patches that found no row or entry.
};

}  // namespace trawl
