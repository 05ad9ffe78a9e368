// Tests what only the C++ client has, on the shop of ../values_test.go.
#undef NDEBUG
#include <trawl/client.h>

#include <cassert>
#include <cstdlib>
#include <thread>

namespace {

using namespace std::chrono_literals;

template <class Exception, class Call>
bool throws(Call call) {
  try {
    call();
  } catch (const Exception&) {
    return true;
  }
  return false;
}

trawl::Response feed(const trawl::Client& client) { return client.query({"feed", {{"user", 17850}}, 10s}); }

void views_outlive_their_client_and_first_response(const char* address) {
  trawl::Response copy;
  const double* scores = nullptr;
  {
    const trawl::Response first = feed(trawl::Client({address, address}));
    scores = first["page"].chunks.at(0).scores.data();
    copy = first;
  }
  const trawl::Chunk& chunk = copy["page"].chunks.at(0);
  assert(chunk.scores.data() == scores && chunk.scores[0] == 3 && chunk.ids[2] == "007");
  const trawl::Column& stock = chunk.field("items.stock");
  assert(stock.ints[0] == INT64_MAX && !stock.is_null(1) && stock.is_null(2));
  assert(throws<std::invalid_argument>([&] { stock.get<std::string_view>(2); }));
  assert(throws<std::out_of_range>([&] { stock.get<std::int64_t>(3); }));
  assert(throws<std::out_of_range>([&] { chunk.field("stock"); }));
  assert(throws<std::out_of_range>([&] { copy["pag"]; }));
}

void parameters_keep_their_types(const trawl::Client& client) {
  const trawl::Timestamp time(-1'500'001us);
  trawl::Query query{"", {{"key", UINT64_MAX}, {"at", time}, {"taste", std::vector{0.5F, 2.0F}}}, 10s};
  query.dag = R"({"params": {"key": {}, "at": {}, "taste": {}}, "fields": ["at", "taste"], "nodes": [
    {"id": "got", "op": "get", "table": "items", "keys": "$key"},
    {"id": "timed", "op": "score", "in": "got", "as": "at", "expr": "$at"},
    {"id": "page", "op": "score", "in": "timed", "as": "taste", "expr": "$taste"}]})";
  const trawl::Response response = client.query(query);
  assert(response["page"].size() == 1);
  const trawl::Candidate c = *response["page"].begin();
  assert(c.id() == "18446744073709551615" && c.field<trawl::Timestamp>("at") == time);
  assert(c.field<trawl::Span<double>>("taste").value()[0] == 0.5 && !c.channel("none"));
}

void threads_share_a_client(const trawl::Client& client) {
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < 20; i++) {
        const trawl::Response response = feed(client);
        assert(response["page"].size() == 3);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace

int main() {
  const char* address = std::getenv("TRAWL_ADDRESS");
  views_outlive_their_client_and_first_response(address);
  const trawl::Client client({address});
  parameters_keep_their_types(client);
  threads_share_a_client(client);
}
