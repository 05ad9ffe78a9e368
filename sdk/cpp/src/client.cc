#include "trawl/client.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <deque>
#include <fstream>
#include <future>
#include <sstream>
#include <thread>
#include <utility>

#include "messages.h"

namespace trawl {
namespace {

using namespace std::chrono_literals;
using messages::Messages;
using std::chrono::nanoseconds;
using Steady = std::chrono::steady_clock;

constexpr auto kAvoidFor = 5s;     // a node that was unavailable is called only for want of another
constexpr auto kGrace = 250ms;     // how long past a query's timeout a node that lives may take to answer
constexpr auto kProbeWithin = 1s;  // for a node to show that it lives, if there is another to write to
constexpr auto kStatusWithin = 5s;
constexpr auto kPollEvery = 200ms;
constexpr auto kClockStep = 2ms;  // by which gRPC may round a deadline
constexpr nanoseconds kNever = 24h * 3650;

struct Request {
  const char* method;
  std::string message;
};

/// The messages that came back, and the status that ended them.
struct Outcome {
  Messages messages;
  grpc::Status status;
};

void check_address(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  const char* end = address.data() + address.size();
  std::uint16_t port = 0;
  const bool has_port =
      colon != std::string::npos && colon > 0 && std::from_chars(address.data() + colon + 1, end, port).ptr == end;
  if (!has_port || port == 0 || address.find_first_of("/, ") != std::string::npos) {
    throw Error(Code::BadRequest, '"' + address + "\" is not HOST:PORT, such as 127.0.0.1:7701");
  }
}

std::string authorization(const std::string& token) {
  const char* const space = " \t\r\n";
  const std::size_t first = token.find_first_not_of(space);
  if (first == std::string::npos) return "";
  const std::string trimmed = token.substr(first, token.find_last_not_of(space) + 1 - first);
  if (!std::all_of(trimmed.begin(), trimmed.end(), [](char c) { return c >= ' ' && c <= '~'; })) {
    throw Error(Code::BadRequest, "the token is not printable ASCII");
  }
  return "Bearer " + trimmed;
}

std::shared_ptr<grpc::ChannelCredentials> credentials(const Options& options) {
  if (!options.tls && options.ca_file.empty()) return grpc::InsecureChannelCredentials();
  grpc::SslCredentialsOptions ssl;
  if (!options.ca_file.empty()) {
    std::ostringstream pem;
    pem << std::ifstream(options.ca_file).rdbuf();
    ssl.pem_root_certs = pem.str();
    if (ssl.pem_root_certs.find("-----BEGIN CERTIFICATE-----") == std::string::npos) {
      throw Error(Code::BadRequest, "cannot read a PEM certificate from " + options.ca_file);
    }
  }
  return grpc::SslCredentials(ssl);
}

grpc::ChannelArguments channel_arguments() {
  grpc::ChannelArguments arguments;
  arguments.SetLoadBalancingPolicyName("round_robin");  // over the addresses of one host name
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 10'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 5'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1'000);
  return arguments;
}

messages::Message gather(const grpc::ByteBuffer& buffer) {
  messages::Message message{std::unique_ptr<std::uint8_t[]>(new std::uint8_t[buffer.Length()]), 0};
  std::vector<grpc::Slice> slices;
  buffer.Dump(&slices);  // it fails only on a buffer with no message, which then reads as damaged
  for (const grpc::Slice& slice : slices) {
    std::copy(slice.begin(), slice.end(), message.data.get() + message.size);
    message.size += slice.size();
  }
  return message;
}

/// The connection to one node, which is made again whenever it breaks.
class Node {
 public:
  Node(const std::string& at, const std::shared_ptr<grpc::ChannelCredentials>& trust, std::string bearer)
      : address(at),
        authorization_(std::move(bearer)),
        channel_(grpc::CreateCustomChannel("dns:///" + at, trust, channel_arguments())),
        stub_(channel_) {}

  /// Lets gRPC see that the connection has broken, and make it again. It does so only while a thread waits on it.
  void poll() { channel_->WaitForStateChange(channel_->GetState(true), Deadline::clock::now() + 2ms); }

  /// To a node, every call is a stream of one request and its replies.
  Outcome send(const Request& request, Deadline deadline) {
    grpc::CompletionQueue queue;
    grpc::ClientContext context;
    context.set_deadline(deadline);
    context.set_initial_metadata_corked(true);  // it goes with the request, so StartCall needs no wait
    if (!authorization_.empty()) context.AddMetadata("authorization", authorization_);
    const auto call = stub_.PrepareCall(&context, std::string("/trawl.v1.Trawl/") + request.method, &queue);
    void* tag = &queue;
    const auto await = [&] {
      bool ok = false;
      return queue.Next(&tag, &ok) && ok;
    };
    const grpc::Slice bytes(request.message);
    call->StartCall(tag);
    call->WriteLast(grpc::ByteBuffer(&bytes, 1), {}, tag);
    await();  // if it failed, Finish says why
    Outcome outcome;
    for (grpc::ByteBuffer buffer;; outcome.messages.push_back(gather(buffer))) {
      call->Read(&buffer, tag);
      if (!await()) break;
    }
    call->Finish(&outcome.status, tag);
    await();
    // At the deadline the node resets the stream, which gRPC may notice first and report as CANCELLED.
    if (!outcome.status.ok() && Deadline::clock::now() + kClockStep >= deadline) {
      outcome.status = grpc::Status(grpc::StatusCode::DEADLINE_EXCEEDED, "the deadline passed");
    }
    return outcome;
  }

  bool avoided() const { return Steady::now() < avoid_until_.load(); }
  void avoid() { avoid_until_ = Steady::now() + kAvoidFor; }

  const std::string address;

 private:
  const std::string authorization_;
  const std::shared_ptr<grpc::Channel> channel_;
  grpc::GenericStub stub_;
  std::atomic<Steady::time_point> avoid_until_{Steady::time_point::min()};
};

Error explain(const Node& node, const grpc::Status& status) {
  const std::string message = node.address + ": " + status.error_message();
  switch (status.error_code()) {
    case grpc::StatusCode::OK:
      return {Code::Unavailable, node.address + " ended the call without an answer"};
    case grpc::StatusCode::UNAVAILABLE:
    case grpc::StatusCode::CANCELLED:
      return {Code::Unavailable, message};
    case grpc::StatusCode::DEADLINE_EXCEEDED:
      return {Code::Timeout, message};
    case grpc::StatusCode::UNAUTHENTICATED:
      return {Code::Unauthorized, message};
    case grpc::StatusCode::RESOURCE_EXHAUSTED:
      return {Code::TooLarge, message};
    case grpc::StatusCode::UNIMPLEMENTED:
      return {Code::NotFound, message};
    default:
      return {Code::Internal, message};
  }
}

/// Tries nodes until one answers, and returns it with its answer. A node that is silent until overdue gives way.
/// It passes any number that it cannot reach. But at most two work on the request, or a cluster in trouble would
/// get each one many times.
template <class Read>
auto first_answer(const std::vector<Node*>& order, const Request& request, Read read, Deadline deadline,
                  nanoseconds overdue) {
  bool repeated = false;
  for (auto node = order.begin();; ++node) {
    const Deadline now = Deadline::clock::now();
    if (now >= deadline) throw Error(Code::Timeout, "the deadline passed");
    const bool last = node + 1 == order.end();
    const bool hurried = !last && !repeated && overdue < kNever && now + overdue < deadline;
    Outcome outcome = (*node)->send(request, hurried ? now + std::chrono::ceil<Deadline::duration>(overdue) : deadline);
    bool worked = true;
    try {
      // A whole reply counts however its stream ended: a node that drains says UNAVAILABLE next.
      if (auto answer = read(std::move(outcome.messages))) return std::pair(*node, *std::move(answer));
      worked = hurried && outcome.status.error_code() == grpc::StatusCode::DEADLINE_EXCEEDED;
      if (worked) throw Error(Code::Unavailable, (*node)->address + " did not answer in time");
      throw explain(**node, outcome.status);
    } catch (const Error& error) {
      if (error.code != Code::Unavailable) throw;
      (*node)->avoid();
      if (last || (worked && repeated)) throw;
      repeated = repeated || worked;
    }
  }
}

/// Makes a call once. gRPC does not tell whether a failed one was sent, so it first finds a node that lives.
Applied write(std::vector<Node*> order, const Request& request, Deadline deadline) {
  if (order.size() > 1) {
    const auto any = [](const Messages& replies) { return replies.empty() ? std::nullopt : std::optional(true); };
    order = {first_answer(order, {"Query", messages::empty()}, any, deadline, kProbeWithin).first};
  }
  return first_answer(order, request, messages::applied, deadline, kNever).second;
}

}  // namespace

class Client::Nodes {
 public:
  Nodes(const std::vector<std::string>& addresses, const Options& options) {
    if (addresses.empty()) throw Error(Code::BadRequest, "there are no addresses");
    const auto trust = credentials(options);
    for (auto address = addresses.begin(); address != addresses.end(); ++address) {
      check_address(*address);
      if (std::find(addresses.begin(), address, *address) == address) {
        nodes_.emplace_back(*address, trust, authorization(options.token));
      }
    }
    poller_ = std::thread([this, closed = closed_.get_future()] {
      do {
        for (Node& node : nodes_) node.poll();
      } while (closed.wait_for(kPollEvery) == std::future_status::timeout);
    });
  }

  Nodes(const Nodes&) = delete;
  Nodes& operator=(const Nodes&) = delete;

  ~Nodes() {
    closed_.set_value();
    poller_.join();
  }

  /// Returns the nodes in the order in which to try them: each first in its turn, with the avoided ones last.
  std::vector<Node*> order() {
    std::vector<Node*> all;
    for (Node& node : nodes_) all.push_back(&node);
    const auto avoided = std::partition(all.begin(), all.end(), [](const Node* node) { return !node->avoided(); });
    if (avoided != all.begin()) std::rotate(all.begin(), all.begin() + turn_++ % (avoided - all.begin()), avoided);
    return all;
  }

 private:
  std::deque<Node> nodes_;
  std::atomic<std::uint32_t> turn_{0};
  std::promise<void> closed_;
  std::thread poller_;
};

Client::Client(const std::vector<std::string>& addresses, const Options& options)
    : nodes_(std::make_shared<Nodes>(addresses, options)) {}

Response Client::query(const Query& query, Deadline deadline) const {
  // Why has a deadline of its own.
  const nanoseconds overdue = query.why.empty() ? std::min(query.timeout, kNever) + kGrace : kNever;
  return first_answer(nodes_->order(), {"Query", messages::query(query)}, messages::response, deadline, overdue).second;
}

Applied Client::update(std::string_view table, std::string_view lines, Deadline deadline) const {
  return write(nodes_->order(), {"Update", messages::update(table, lines)}, deadline);
}

Applied Client::send_events(std::string_view stream, std::string_view lines, Deadline deadline) const {
  return write(nodes_->order(), {"Events", messages::events(stream, lines)}, deadline);
}

std::string Client::status(Deadline deadline) const {
  return first_answer(nodes_->order(), {"Status", messages::empty()}, messages::status, deadline, kStatusWithin).second;
}

}  // namespace trawl
