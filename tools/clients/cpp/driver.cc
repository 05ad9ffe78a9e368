// Makes the calls that the tests ask for. See ../doc.go.
#include <curl/curl.h>
#include <trawl/client.h>

#include <ctime>
#include <iostream>
#include <nlohmann/json.hpp>

namespace {

using Json = nlohmann::ordered_json;
using std::string_view;
using std::chrono::microseconds;
using std::chrono::milliseconds;

template <class T>
Json cell(const trawl::Column& column, std::size_t row) {
  const std::optional<T> value = column.get<T>(row);
  if (!value) return nullptr;
  if constexpr (std::is_same_v<T, trawl::Timestamp>) {
    return {{"micros", value->time_since_epoch().count()}};
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, string_view>) {
    return *value;
  } else {
    return Json::array_t(value->begin(), value->end());
  }
}

Json body(const trawl::Candidate& c) {
  // In the order of trawl::Type.
  static const std::array readers = {
      cell<bool>,        cell<bool>,        cell<std::int64_t>,   cell<double>,                    cell<trawl::Timestamp>,
      cell<string_view>, cell<string_view>, cell<trawl::Strings>, cell<trawl::Span<std::int64_t>>, cell<trawl::Span<double>>,
      cell<trawl::Strings>};
  Json out = {{"id", c.id()}, {"score", c.score()}, {"channels", Json::object()}};
  for (const trawl::Channel& channel : c.chunk->channels) {
    if (const auto score = c.channel(channel.name)) out["channels"][std::string(channel.name)] = *score;
  }
  for (const trawl::Column& field : c.chunk->fields) {
    out["fields"][std::string(field.name)] = readers.at(static_cast<std::size_t>(field.type))(field, c.row);
  }
  return out;
}

Json body(const trawl::Error& e) {
  const std::string code = e.code == trawl::Code::Unknown ? e.name : trawl::Error(e.code, "").name;
  Json out = {{"code", code}, {"message", e.what()}};
  if (!e.node.empty()) out["node"] = e.node;
  return out;
}

Json parse(string_view text) {
  Json parsed = Json::parse(text, nullptr, false);
  return parsed.is_discarded() ? Json("damaged") : parsed;
}

Json body(const trawl::Response& r) {
  Json out = {{"results", Json::object()},
              {"release", r.release},
              {"coverage", {{"shards", r.shards}, {"answered", r.answered}}},
              {"degraded", Json::array()},
              {"warnings", r.warnings},
              {"trace_id", r.trace_id},
              {"took_ms", static_cast<double>(r.took.count()) / 1e6}};
  for (const trawl::Output& output : r.outputs) {
    Json& candidates = out["results"][std::string(output.node)] = Json::array();
    for (const trawl::Candidate c : output) candidates.push_back(body(c));
  }
  for (const trawl::Error& e : r.degraded) out["degraded"].push_back(body(e));
  if (!r.variant.empty()) out["variant"] = r.variant;
  if (!r.why.empty()) out["why"] = parse(r.why);
  if (!r.trace.empty()) out["trace"] = parse(r.trace);
  return out;
}

Json body(const trawl::Applied& a) {
  Json out = {{"applied", a.applied}};
  if (!a.ignored_columns.empty()) out["ignored_columns"] = a.ignored_columns;
  if (a.not_found > 0) out["not_found"] = a.not_found;
  return out;
}

/// Returns nothing for what only json_params can hold.
std::optional<trawl::Value> plain_value(const Json& x) {
  const auto all = [&](bool (*is)(const Json&)) { return x.is_array() && std::all_of(x.begin(), x.end(), is); };
  if (x.is_null()) return trawl::Value(nullptr);
  if (x.is_boolean()) return x.get<bool>();
  if (x.is_number_unsigned()) return x.get<std::uint64_t>();
  if (x.is_number_integer()) return x.get<std::int64_t>();
  if (x.is_number_float()) return x.get<double>();
  if (x.is_string()) return x.get<std::string>();
  if (all([](const Json& e) { return e.is_string(); })) return x.get<std::vector<std::string>>();
  if (all([](const Json& e) { return e.is_number_float(); })) return x.get<std::vector<double>>();
  if (all([](const Json& e) { return e.is_number_integer() && e.get<double>() < 9e18; })) {
    return x.get<std::vector<std::int64_t>>();
  }
  return std::nullopt;
}

trawl::Query query(const Json& c) {
  trawl::Query q{c.value("stored", ""), {}, milliseconds(c.value("timeout_ms", 0))};
  q.dag = c.value("inline", "");
  const Json params = c.value("params", Json::object());
  Json rest;
  for (const auto& param : params.items()) {
    if (const auto plain = plain_value(param.value())) {
      q.params[param.key()] = *plain;
    } else {
      rest[param.key()] = param.value();
    }
  }
  if (!rest.empty()) q.json_params = rest.dump();
  if (c.contains("now_micros")) q.now = trawl::Timestamp(microseconds(c["now_micros"].get<std::int64_t>()));
  q.partial = c.value("partial", false);
  q.variant = c.value("variant", "");
  q.debug = c.value("debug", 0U);
  q.why = c.value("why", std::vector<std::string>());
  return q;
}

constexpr std::array kTexts = {"items.title", "items.category", "items.brand"};

double feeds(const trawl::Client& client, const Json& users) {
  double sum = 0;
  for (const Json& user : users) {
    const trawl::Response r = client.query({"feed", {{"user", user.get<std::string>()}}, milliseconds(10'000)});
    for (const trawl::Candidate c : r["page"]) {
      sum += c.score() + c.field<double>("items.price").value() + static_cast<double>(c.id().size());
      for (const char* name : kTexts) sum += static_cast<double>(c.field<string_view>(name).value().size());
    }
  }
  return sum;
}

std::size_t append(const char* data, std::size_t, std::size_t size, void* to) {
  static_cast<std::string*>(to)->append(data, size);
  return size;
}

double feeds_over_http(const std::string& address, const Json& users) {
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  std::string reply;
  curl_easy_setopt(curl.get(), CURLOPT_URL, ("http://" + address + "/v1/query").c_str());
  curl_easy_setopt(curl.get(), CURLOPT_PROXY, "");
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, append);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &reply);
  const auto size = [](const Json& text) { return static_cast<double>(text.get_ref<const std::string&>().size()); };
  double sum = 0;
  for (const Json& user : users) {
    const std::string request = Json{{"dag", "feed"}, {"params", {{"user", user}}}, {"timeout_ms", 10'000}}.dump();
    curl_easy_setopt(curl.get(), CURLOPT_POSTFIELDS, request.c_str());
    reply.clear();
    if (curl_easy_perform(curl.get()) != CURLE_OK) throw std::runtime_error("the call over HTTP failed");
    const Json parsed = Json::parse(reply);
    for (const Json& c : parsed.at("results").at("page")) {
      const Json& fields = c.at("fields");
      sum += c.at("score").get<double>() + fields.at("items.price").get<double>() + size(c.at("id"));
      for (const char* name : kTexts) sum += size(fields.at(name));
    }
  }
  return sum;
}

Json run(std::map<int, trawl::Client>& clients, const Json& c) {
  const std::string verb = c["do"];
  const int id = c["client"];
  if (verb == "close") {
    clients.erase(id);
    return Json::object();
  }
  if (verb == "connect") {
    const trawl::Options options{c.value("token", ""), c.value("tls", false), c.value("ca_file", "")};
    clients.emplace(id, trawl::Client(c.value("addresses", std::vector<std::string>()), options));
    return Json::object();
  }
  const trawl::Client& client = clients.at(id);
  trawl::Deadline deadline = trawl::Deadline::max();
  if (c.contains("deadline_ms")) deadline = trawl::Deadline::clock::now() + milliseconds(c["deadline_ms"].get<int>());
  if (verb == "query") return body(client.query(query(c), deadline));
  if (verb == "status") return parse(client.status(deadline));
  if (verb == "feeds") {
    const std::clock_t start = std::clock();
    const double sum = c.contains("http") ? feeds_over_http(c["http"], c["users"]) : feeds(client, c["users"]);
    return {{"cpu_seconds", static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC}, {"sum", sum}};
  }
  std::string lines;
  for (const Json& row : c["rows"]) lines += row.dump() + '\n';
  const std::string name = c["name"];
  return body(verb == "update" ? client.update(name, lines, deadline) : client.send_events(name, lines, deadline));
}

}  // namespace

int main() {
  std::map<int, trawl::Client> clients;
  for (std::string line; std::getline(std::cin, line);) {
    Json reply;
    try {
      reply = run(clients, Json::parse(line));
    } catch (const trawl::Error& e) {
      reply["error"] = body(e);
    }
    std::cout << reply.dump(-1, ' ', false, Json::error_handler_t::replace) << std::endl;
  }
}
