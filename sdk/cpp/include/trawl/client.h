// The C++ client of Trawl.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "trawl/error.h"
#include "trawl/query.h"
#include "trawl/response.h"

namespace trawl {

/// When a call must end, retries included. The node stops then too. It is the type of gRPC's own deadlines.
using Deadline = std::chrono::system_clock::time_point;

/// How a client and the nodes trust each other.
struct Options {
  std::string token{};    ///< The query token or, for anything but queries, the admin token.
  bool tls = false;       ///< Uses TLS, and trusts gRPC's default roots.
  std::string ca_file{};  ///< Uses TLS, and trusts only the certificates in this PEM file.
};

/// Calls Trawl. Make one and share it between threads: copies share its connections, which end with the last.
/// A call that fails throws Error.
class Client {
 public:
  /// Takes HOST:PORT of the --rpc port of one or more nodes that give the same answers. None needs to be up yet.
  explicit Client(const std::vector<std::string>& addresses, const Options& options = {});

  /// Runs a DAG, on another node if the first is unavailable.
  Response query(const Query& query, Deadline deadline = Deadline::max()) const;

  /// Sends JSON Lines to a table as one batch of updates. The batch is never sent twice: after Code::Unavailable or
  /// Code::Timeout it may have been stored.
  Applied update(std::string_view table, std::string_view lines, Deadline deadline = Deadline::max()) const;

  /// Sends a batch of events to all the tables that a stream feeds. The rest is as for update. If each event has an
  /// "_id", you may send a batch that failed again.
  Applied send_events(std::string_view stream, std::string_view lines, Deadline deadline = Deadline::max()) const;

  /// Asks one node for the JSON of GET /v1/status.
  std::string status(Deadline deadline = Deadline::max()) const;

 private:
  class Nodes;
  std::shared_ptr<Nodes> nodes_;
};

}  // namespace trawl
