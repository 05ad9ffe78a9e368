package io.trawl;

import com.google.gson.JsonParseException;
import com.google.gson.reflect.TypeToken;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Turns the messages of a reply into a result, or throws the error that they hold. The result is
 * empty if the stream ended before the reply did.
 */
final class Replies {
  // The tables of sdk/trawl.fbs.
  private enum Failure {
    CODE, MESSAGE, NODE
  }

  private enum QueryReply {
    FAILURE, MORE, CHUNKS, RELEASE, SHARDS, ANSWERED, DEGRADED, WARNINGS, TRACE_ID, TOOK_NS, TRACE,
    WHY, VARIANT
  }

  private enum UpdateReply {
    FAILURE, APPLIED, IGNORED_COLUMNS, NOT_FOUND
  }

  private enum StatusReply {
    FAILURE, JSON
  }

  private static final TypeToken<Map<String, List<Verdict>>> WHY = new TypeToken<>() {};

  private Replies() {}

  static Optional<Response> response(List<byte[]> messages) {
    Map<String, List<Candidate>> results = new LinkedHashMap<>();
    for (byte[] message : messages) {
      Table reply = new Table(message);
      if (reply.has(QueryReply.FAILURE)) {
        throw failure(
            reply.table(QueryReply.FAILURE),
            reply.string(QueryReply.TRACE_ID),
            reply.string(QueryReply.TRACE));
      }
      for (Table chunk : reply.tables(QueryReply.CHUNKS)) {
        Chunks.append(chunk, results.computeIfAbsent(Chunks.node(chunk), n -> new ArrayList<>()));
      }
      if (reply.uint8(QueryReply.MORE) == 0) {
        results.replaceAll((node, candidates) -> Collections.unmodifiableList(candidates));
        return Optional.of(describe(reply, Collections.unmodifiableMap(results)));
      }
    }
    return Optional.empty();
  }

  static Optional<Applied> applied(List<byte[]> messages) {
    return only(messages, UpdateReply.FAILURE)
        .map(
            reply ->
                new Applied(
                    reply.count(UpdateReply.APPLIED),
                    reply.strings(UpdateReply.IGNORED_COLUMNS),
                    reply.count(UpdateReply.NOT_FOUND)));
  }

  static Optional<Status> status(List<byte[]> messages) {
    return only(messages, StatusReply.FAILURE)
        .map(
            reply -> {
              String json = reply.string(StatusReply.JSON);
              Status status = parse(json, TypeToken.get(Status.class));
              return new Status(status.release(), status.ready(), json);
            });
  }

  static Optional<byte[]> anything(List<byte[]> messages) {
    return messages.stream().findFirst();
  }

  static Optional<String> unlessEmpty(String text) {
    return text.isEmpty() ? Optional.empty() : Optional.of(text);
  }

  private static Optional<Table> only(List<byte[]> messages, Enum<?> failure) {
    Optional<Table> reply = anything(messages).map(Table::new);
    if (reply.isPresent() && reply.get().has(failure)) {
      throw failure(reply.get().table(failure), "", "");
    }
    return reply;
  }

  private static Response describe(Table reply, Map<String, List<Candidate>> results) {
    String why = reply.string(QueryReply.WHY);
    return new Response(
        results,
        reply.string(QueryReply.RELEASE),
        unlessEmpty(reply.string(QueryReply.VARIANT)),
        reply.count(QueryReply.SHARDS),
        reply.count(QueryReply.ANSWERED),
        reply.tables(QueryReply.DEGRADED).stream().map(table -> failure(table, "", "")).toList(),
        reply.strings(QueryReply.WARNINGS),
        why.isEmpty() ? Map.of() : Collections.unmodifiableMap(parse(why, WHY)),
        unlessEmpty(reply.string(QueryReply.TRACE)),
        reply.string(QueryReply.TRACE_ID),
        Duration.ofNanos(reply.int64(QueryReply.TOOK_NS)));
  }

  private static TrawlException failure(Table table, String traceId, String trace) {
    Table.require(table.has(Failure.CODE));
    return TrawlException.of(
        table.string(Failure.CODE),
        table.string(Failure.MESSAGE),
        table.string(Failure.NODE),
        traceId,
        trace);
  }

  private static <T> T parse(String json, TypeToken<T> type) {
    try {
      return Optional.ofNullable(Json.GSON.fromJson(json, type)).orElseThrow(Table::damaged);
    } catch (JsonParseException e) {
      throw Table.damaged();
    }
  }
}
