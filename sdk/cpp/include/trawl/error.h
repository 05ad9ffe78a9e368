#pragma once

#include <stdexcept>
#include <string>

namespace trawl {

/// The error codes of the HTTP API.
enum class Code {
  BadRequest,    ///< The DAG, a parameter, a row or an option is wrong. The same call would fail again.
  Unauthorized,  ///< The token does not allow the call.
  NotFound,      ///< There is no such stored DAG, table or stream.
  TooLarge,      ///< The call is past a limit, which the message names.
  Overloaded,    ///< The node shed the call and did nothing. Do not repeat it at once.
  Internal,      ///< The node failed, or its reply is damaged.
  Unavailable,   ///< No node could be reached, or none is ready.
  Timeout,       ///< The query's timeout or the call's deadline passed.
  Unknown,       ///< The node is newer than this client. Error::name has its code.
};

/// What a failed call throws. The text of what() is for people, and may change.
struct Error : std::runtime_error {
  Error(Code kind, const std::string& message);

  Code code;
  std::string name;      ///< The code as HTTP gives it, such as "not_found".
  std::string node;      ///< The DAG node to blame, if one is.
  std::string trace_id;  ///< The request's name in the logs of the node, if it reached one.
  std::string trace;     ///< As JSON, for a query with debug that failed as it ran.
};

}  // namespace trawl
