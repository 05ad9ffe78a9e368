#include "messages.h"

#include <algorithm>
#include <array>
#include <utility>

#include "trawl_generated.h"

namespace trawl {
namespace {

// In the order of Code.
constexpr std::array<std::string_view, 9> kNames = {
    "bad_request", "unauthorized", "not_found", "too_large", "overloaded", "internal", "unavailable", "timeout", ""};

}  // namespace

Error::Error(Code kind, const std::string& message)
    : std::runtime_error(message), code(kind), name(kNames.at(static_cast<std::size_t>(kind))) {}

namespace messages {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

static_assert(FLATBUFFERS_LITTLEENDIAN, "columns are views of little-endian bytes");
static_assert(static_cast<int>(v1::Type::MAX) == static_cast<int>(Type::EmptyList), "Type lacks one of the schema's");

/// Builds a request. FlatBuffers aborts past 2 GiB, so its parts are counted first.
class Writer {
 public:
  FlatBufferBuilder b;

  Offset<flatbuffers::String> string(std::string_view text) {
    return fits(text.size()) ? b.CreateString(text.data(), text.size()) : 0;
  }

  template <class T>
  Offset<flatbuffers::Vector<T>> vector(const T* data, std::size_t n) {
    return fits(n * sizeof(T)) ? b.CreateVector(data, n) : 0;
  }

  template <class T>
  Offset<flatbuffers::Vector<T>> vector(const std::vector<T>& all) {
    return vector(all.data(), all.size());
  }

  Offset<flatbuffers::Vector<std::uint8_t>> bytes(std::string_view text) {
    return vector(reinterpret_cast<const std::uint8_t*>(text.data()), text.size());
  }

  template <class T>
  std::string finish(Offset<T> root) {
    b.Finish(root);
    return {reinterpret_cast<const char*>(b.GetBufferPointer()), b.GetSize()};
  }

 private:
  /// Returns whether there is anything to write.
  bool fits(std::size_t size) const {
    if (b.GetSize() + size > (std::size_t{1} << 30)) throw Error(Code::TooLarge, "the request is past 1 GiB");
    return size > 0;
  }
};

/// The vectors of a column of one value.
struct Param {
  v1::Type type = v1::Type::Null;
  std::vector<std::uint8_t> nulls, bools;
  std::vector<std::int64_t> ints;
  std::vector<double> floats;
  std::string text;
  std::vector<std::uint32_t> text_ends, list_ends;

  void operator()(std::nullptr_t) { nulls = {1}; }
  void operator()(bool x) { one(v1::Type::Bool, bools, static_cast<std::uint8_t>(x)); }
  void operator()(std::int64_t x) { one(v1::Type::Int, ints, x); }
  void operator()(double x) { one(v1::Type::Float, floats, x); }
  void operator()(Timestamp x) { one(v1::Type::Time, ints, std::int64_t{x.time_since_epoch().count()}); }

  void operator()(const std::string& x) {
    text += x;
    one(v1::Type::String, text_ends, static_cast<std::uint32_t>(text.size()));
  }

  void operator()(const std::vector<std::string>& x) { list(v1::Type::Strings, x); }
  void operator()(const std::vector<std::int64_t>& x) { list(v1::Type::Ints, x); }
  void operator()(const std::vector<double>& x) { list(v1::Type::Floats, x); }

  template <class T>
  void one(v1::Type of, std::vector<T>& into, T x) {
    type = of;
    into.push_back(x);
  }

  template <class T>
  void list(v1::Type of, const std::vector<T>& elements) {
    for (const T& x : elements) (*this)(x);
    one(elements.empty() ? v1::Type::EmptyList : of, list_ends, static_cast<std::uint32_t>(elements.size()));
  }
};

Offset<v1::Column> param(Writer& w, const std::string& name, const Value& value) {
  Param p;
  std::visit(p, value.held);
  return v1::CreateColumn(w.b, w.string(name), p.type, 1, w.vector(p.nulls), w.vector(p.bools), w.vector(p.ints),
                          w.vector(p.floats), w.bytes(p.text), w.vector(p.text_ends), w.vector(p.list_ends));
}

void require(bool holds) {
  if (!holds) throw Error(Code::Internal, "the node's reply is damaged");
}

std::string_view view(const flatbuffers::String* text) {
  return text == nullptr ? std::string_view() : std::string_view(text->c_str(), text->size());
}

template <class T>
Span<T> view(const flatbuffers::Vector<T>* vector) {
  if (vector == nullptr || vector->size() == 0) return {};
  require(reinterpret_cast<std::uintptr_t>(vector->Data()) % alignof(T) == 0);  // the verifier does not check this
  return {vector->data(), vector->size()};
}

template <class T, class Visit>
void each(const flatbuffers::Vector<Offset<T>>* vector, Visit visit) {
  if (vector != nullptr) std::for_each(vector->begin(), vector->end(), visit);
}

/// Checks every offset of a message, and returns its root.
template <class Reply>
const Reply& verified(const Message& message) {
  require(message.size >= 8 && message.size < FLATBUFFERS_MAX_BUFFER_SIZE);
  require(flatbuffers::Verifier(message.data.get(), message.size).VerifyBuffer<Reply>(nullptr));
  // The verifier takes a vtable that is shorter than its own header for one with no fields.
  const std::uint8_t* vtable = flatbuffers::GetRoot<flatbuffers::Table>(message.data.get())->GetVTable();
  require(flatbuffers::ReadScalar<flatbuffers::voffset_t>(vtable) >= 4);
  return *flatbuffers::GetRoot<Reply>(message.data.get());
}

Error error(const v1::Failure& failure) {
  require(failure.code() != nullptr);
  const auto known = std::find(kNames.begin(), kNames.end() - 1, view(failure.code()));
  Error e(static_cast<Code>(known - kNames.begin()), std::string(view(failure.message())));
  e.name = view(failure.code());
  e.node = view(failure.node());
  return e;
}

template <class Reply>
const Reply& successful(const Message& message) {
  const Reply& reply = verified<Reply>(message);
  if (reply.failure() != nullptr) throw error(*reply.failure());
  return reply;
}

/// Reads the chunks of one message, and checks what the verifier cannot know: that their lengths agree.
class ChunkReader {
 public:
  /// Offsets that all lead to one vector could make a small message take long to check.
  explicit ChunkReader(const Message& message) : budget_(4 * message.size) {}

  Chunk read(const v1::Chunk& from) {
    Chunk chunk;
    chunk.scores = view(from.scores());
    const std::size_t n = chunk.scores.size();
    require(from.ids() != nullptr && from.ids()->type() == v1::Type::String);
    const Column ids = column(*from.ids(), n);
    require(ids.nulls.empty());
    chunk.ids = ids.strings;
    each(from.fields(), [&](const v1::Column* field) {
      require(field->name() != nullptr);
      chunk.fields.push_back(column(*field, n));
    });
    each(from.channels(), [&](const v1::Channel* channel) {
      const Channel c{view(channel->name()), view(channel->rows()), view(channel->scores())};
      require(!c.name.empty() && c.rows.size() == c.scores.size() && (last(c.rows) < n || c.rows.empty()));
      chunk.channels.push_back(c);
    });
    return chunk;
  }

 private:
  Column column(const v1::Column& from, std::size_t n) {
    Column c;
    c.name = view(from.name());
    c.type = static_cast<Type>(from.type());
    c.size = from.length();
    c.nulls = view(from.nulls());
    require(c.type <= Type::EmptyList && c.size == n);
    require(c.nulls.size() == n || (c.nulls.empty() && c.type != Type::Null));
    std::size_t elements = n;
    if (c.type >= Type::Strings) {
      c.list_ends = view(from.list_ends());
      require(c.list_ends.size() == n);
      elements = last(c.list_ends);
    }
    if (c.type == Type::Bool) {
      c.bools = view(from.bools());
    } else if (c.type == Type::Int || c.type == Type::Time || c.type == Type::Ints) {
      c.ints = view(from.ints());
    } else if (c.type == Type::Float || c.type == Type::Floats) {
      c.floats = view(from.floats());
    } else if (c.type == Type::String || c.type == Type::Text || c.type == Type::Strings) {
      const Span<std::uint8_t> text = view(from.text());
      const Span<std::uint32_t> ends = view(from.text_ends());
      require(last(ends) == text.size());
      c.strings = {reinterpret_cast<const char*>(text.data()), ends};
    }
    require(c.type == Type::Null || c.bools.size() + c.ints.size() + c.floats.size() + c.strings.size() == elements);
    return c;
  }

  /// Requires numbers that never fall, and returns the last.
  std::size_t last(Span<std::uint32_t> numbers) {
    require(numbers.size() <= budget_ && std::is_sorted(numbers.begin(), numbers.end()));
    budget_ -= numbers.size();
    return numbers.empty() ? 0 : numbers[numbers.size() - 1];
  }

  std::size_t budget_;
};

void add_chunks(const Message& message, const v1::QueryReply& reply, std::vector<Output>& outputs) {
  ChunkReader reader(message);
  each(reply.chunks(), [&](const v1::Chunk* from) {
    if (outputs.empty() || outputs.back().node != view(from->node())) outputs.push_back({view(from->node()), {}, 0});
    Output& output = outputs.back();
    require(from->first() == output.count);
    Chunk chunk = reader.read(*from);
    output.count += chunk.size();
    if (chunk.size() > 0) output.chunks.push_back(std::move(chunk));
  });
}

void describe(const v1::QueryReply& reply, Response& r) {
  r.release = view(reply.release());
  r.variant = view(reply.variant());
  r.shards = reply.shards();
  r.answered = reply.answered();
  each(reply.degraded(), [&](const v1::Failure* failure) { r.degraded.push_back(error(*failure)); });
  each(reply.warnings(), [&](const flatbuffers::String* text) { r.warnings.push_back(view(text)); });
  r.why = view(reply.why());
  r.trace = view(reply.trace());
  r.trace_id = view(reply.trace_id());
  r.took = std::chrono::nanoseconds(reply.took_ns());
}

}  // namespace

std::string query(const Query& query) {
  if (query.timeout.count() <= 0) throw Error(Code::BadRequest, "the query's timeout is not above 0");
  Writer w;
  std::vector<Offset<v1::Column>> params;
  for (const auto& [name, value] : query.params) params.push_back(param(w, name, value));
  std::vector<Offset<flatbuffers::String>> ids;
  for (const std::string& id : query.why) ids.push_back(id.empty() ? w.b.CreateString("") : w.string(id));
  flatbuffers::Optional<std::int64_t> now = flatbuffers::nullopt;
  if (query.now) now = query.now->time_since_epoch().count();
  flatbuffers::Optional<std::uint32_t> debug = flatbuffers::nullopt;
  if (query.debug > 0) debug = query.debug;
  const std::int64_t patience = 0;  // each call is a stream, with gRPC's own deadline
  return w.finish(v1::CreateQueryRequest(w.b, w.string(query.stored), w.string(query.dag), w.vector(params),
                                         w.string(query.json_params), query.timeout.count(), patience, now,
                                         query.partial, debug, w.vector(ids), w.string(query.variant)));
}

std::string update(std::string_view table, std::string_view lines) {
  Writer w;
  return w.finish(v1::CreateUpdateRequest(w.b, w.string(table), w.bytes(lines)));
}

std::string events(std::string_view stream, std::string_view lines) {
  Writer w;
  return w.finish(v1::CreateEventsRequest(w.b, w.string(stream), w.bytes(lines)));
}

std::string empty() {
  Writer w;
  return w.finish(v1::CreateStatusRequest(w.b));
}

std::optional<Response> response(Messages&& messages) {
  const auto owned = std::make_shared<const Messages>(std::move(messages));
  Response r;
  r.bytes = owned;
  for (const Message& message : *owned) {
    const auto& reply = verified<v1::QueryReply>(message);
    if (reply.failure() != nullptr) {
      Error e = error(*reply.failure());
      e.trace_id = view(reply.trace_id());
      e.trace = view(reply.trace());
      throw e;
    }
    add_chunks(message, reply, r.outputs);
    if (!reply.more()) {
      describe(reply, r);
      return r;
    }
  }
  return std::nullopt;
}

std::optional<Applied> applied(const Messages& messages) {
  if (messages.empty()) return std::nullopt;
  const auto& reply = successful<v1::UpdateReply>(messages.front());
  Applied a{reply.applied(), {}, reply.not_found()};
  each(reply.ignored_columns(), [&](const flatbuffers::String* name) { a.ignored_columns.emplace_back(view(name)); });
  return a;
}

std::optional<std::string> status(const Messages& messages) {
  if (messages.empty()) return std::nullopt;
  const std::string_view json = view(successful<v1::StatusReply>(messages.front()).json());
  require(!json.empty());
  return std::string(json);
}

}  // namespace messages
}  // namespace trawl
