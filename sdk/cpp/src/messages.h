// Writes requests and reads replies. It knows FlatBuffers, and nothing of gRPC.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trawl/query.h"
#include "trawl/response.h"

namespace trawl::messages {

/// The bytes of a reply. Unlike those in gRPC's buffers, they are in one piece and aligned for any number.
struct Message {
  std::unique_ptr<std::uint8_t[]> data;
  std::size_t size = 0;
};

using Messages = std::vector<Message>;

std::string query(const Query& query);
std::string update(std::string_view table, std::string_view lines);
std::string events(std::string_view stream, std::string_view lines);
std::string empty();

// Each of these throws the error that a reply holds, and returns nothing if the stream ended before the reply did.
std::optional<Response> response(Messages&& messages);
std::optional<Applied> applied(const Messages& messages);
std::optional<std::string> status(const Messages& messages);

}  // namespace trawl::messages
