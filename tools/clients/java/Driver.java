import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.FieldNamingPolicy;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonParser;
import com.google.gson.JsonSerializer;
import com.google.gson.annotations.SerializedName;
import io.trawl.Applied;
import io.trawl.Candidate;
import io.trawl.Query;
import io.trawl.Response;
import io.trawl.TrawlClient;
import io.trawl.TrawlException;
import io.trawl.Verdict;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.math.BigInteger;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletionException;

/** Makes the calls that the tests ask for. See ../doc.go. */
final class Driver {
  private static final Gson GSON =
      new GsonBuilder()
          .serializeNulls()
          .setFieldNamingPolicy(FieldNamingPolicy.LOWER_CASE_WITH_UNDERSCORES)
          .setObjectToNumberStrategy(in -> number(in.nextString()))
          .registerTypeAdapter(Instant.class, micros())
          .create();

  private static final Map<Long, TrawlClient> CLIENTS = new HashMap<>();
  private static final Set<Long> ASYNC = new HashSet<>();

  private record Command(
      @SerializedName("do") String verb,
      long client,
      String style,
      String[] addresses,
      String zookeeper,
      String token,
      boolean tls,
      String caFile,
      String stored,
      String inline,
      Map<String, Object> params,
      long timeoutMs,
      Long deadlineMs,
      Long nowMicros,
      boolean partial,
      String variant,
      int debug,
      String[] why,
      String name,
      List<Map<String, Object>> rows,
      List<String> users,
      String http) {

    Duration deadline() {
      return deadlineMs == null ? ChronoUnit.FOREVER.getDuration() : Duration.ofMillis(deadlineMs);
    }
  }

  public static void main(String[] args) throws IOException {
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    PrintStream out = new PrintStream(System.out, true, UTF_8);
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      Object reply;
      try {
        reply = run(GSON.fromJson(line, Command.class));
      } catch (TrawlException e) {
        reply = Map.of("error", body(e));
      } catch (CompletionException e) {
        reply = Map.of("error", body((TrawlException) e.getCause()));
      }
      try {
        out.println(GSON.toJson(reply));
      } catch (IllegalArgumentException e) { // damage has made a NaN
        out.println("{}");
      }
    }
  }

  private static Object run(Command c) throws IOException {
    TrawlClient client = CLIENTS.get(c.client);
    boolean async = ASYNC.contains(c.client);
    return switch (c.verb) {
      case "connect" -> connect(c);
      case "close" -> close(CLIENTS.remove(c.client));
      case "query" -> body(async ? client.queryAsync(query(c)).join() : client.query(query(c)), c);
      case "update" -> body(
          async
              ? client.updateAsync(c.name, c.rows, c.deadline()).join()
              : client.update(c.name, c.rows, c.deadline()));
      case "events" -> body(
          async
              ? client.sendEventsAsync(c.name, c.rows, c.deadline()).join()
              : client.sendEvents(c.name, c.rows, c.deadline()));
      case "status" -> JsonParser.parseString(
          (async ? client.statusAsync(c.deadline()).join() : client.status(c.deadline())).json());
      case "feeds" -> Feeds.measure(client, c.http, c.users);
      default -> throw new IllegalArgumentException(c.verb);
    };
  }

  private static Object connect(Command c) {
    TrawlClient.Builder builder =
        c.zookeeper != null
            ? TrawlClient.ofCluster(c.name, c.zookeeper)
            : TrawlClient.of(Objects.requireNonNullElse(c.addresses, new String[0]));
    if (c.tls) {
      builder.tls();
    }
    if (c.caFile != null) {
      builder.tls(Path.of(c.caFile));
    }
    CLIENTS.put(c.client, builder.token(c.token).build());
    if (c.style.equals("async")) {
      ASYNC.add(c.client);
    }
    return Map.of();
  }

  private static Object close(TrawlClient client) {
    if (client != null) {
      client.close();
    }
    return Map.of();
  }

  private static Query query(Command c) {
    return (c.stored != null ? Query.stored(c.stored) : Query.inline(c.inline))
        .params(Objects.requireNonNullElse(c.params, Map.of()))
        .timeout(Duration.ofMillis(c.timeoutMs))
        .deadline(c.deadline())
        .now(c.nowMicros == null ? null : Instant.EPOCH.plus(c.nowMicros, ChronoUnit.MICROS))
        .partial(c.partial)
        .variant(Objects.requireNonNullElse(c.variant, ""))
        .debug(c.debug)
        .why(Objects.requireNonNullElse(c.why, new String[0]));
  }

  private static Object body(Response r, Command c) {
    Map<String, Object> results = new HashMap<>();
    r.results().forEach((node, all) -> results.put(node, all.stream().map(Driver::body).toList()));
    Map<String, Object> body = new HashMap<>();
    body.put("results", results);
    body.put("release", r.release());
    body.put("coverage", Map.of("shards", r.shards(), "answered", r.answered()));
    body.put("degraded", r.degraded().stream().map(Driver::body).toList());
    body.put("warnings", r.warnings());
    body.put("trace_id", r.traceId());
    body.put("took_ms", r.took().toNanos() / 1e6);
    r.variant().ifPresent(variant -> body.put("variant", variant));
    if (c.debug > 0) {
      body.put("trace", JsonParser.parseString(r.trace().orElseThrow()));
    }
    if (c.why != null) {
      Map<String, Object> why = new HashMap<>();
      r.why().forEach((id, all) -> why.put(id, all.stream().map(Driver::body).toList()));
      body.put("why", why);
    }
    return body;
  }

  private static Object body(Candidate c) {
    Map<String, Object> body = Map.of("id", c.id(), "score", c.score(), "channels", c.channels());
    return with(body, "fields", c.fields(), !c.fields().isEmpty());
  }

  private static Object body(Verdict v) {
    var body = Map.of("node", v.node(), "outcome", v.outcome(), "detail", v.detail());
    return with(body, "position", v.position(), v.position() > 0);
  }

  private static Object body(Applied a) {
    var body = with(Map.of("applied", a.applied()), "not_found", a.notFound(), a.notFound() > 0);
    return with(body, "ignored_columns", a.ignoredColumns(), !a.ignoredColumns().isEmpty());
  }

  private static Object body(TrawlException e) {
    String type = e.getClass().getSimpleName().replaceAll("(.)([A-Z])", "$1_$2");
    String code = e.getClass() == TrawlException.class ? e.code() : type.toLowerCase(Locale.ROOT);
    var body = Map.of("code", code, "message", e.getMessage());
    return with(body, "node", e.node().orElse(""), e.node().isPresent());
  }

  private static Map<String, Object> with(Map<String, ?> map, String key, Object x, boolean has) {
    Map<String, Object> copy = new HashMap<>(map);
    if (has) {
      copy.put(key, x);
    }
    return copy;
  }

  private static Number number(String text) {
    if (!text.matches("-?[0-9]+")) {
      return Double.valueOf(text);
    }
    BigInteger whole = new BigInteger(text);
    return whole.bitLength() < Long.SIZE ? (Number) whole.longValue() : whole;
  }

  private static JsonSerializer<Instant> micros() {
    return (time, type, context) ->
        context.serialize(
            Map.of("micros", time.getEpochSecond() * 1_000_000 + time.getNano() / 1000));
  }
}
