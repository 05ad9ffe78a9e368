import io.grpc.Context;
import io.trawl.Applied;
import io.trawl.Column;
import io.trawl.Query;
import io.trawl.Response;
import io.trawl.TrawlClient;
import io.trawl.TrawlException;
import java.time.Duration;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;

/** Tests what only the Java client has, on the shop of ../values_test.go. */
final class Checks {
  private static final Duration LONG = Duration.ofMinutes(1);
  private static final Query GET =
      Query.inline(
              "{'params': {'keys': {}}, 'nodes': [{'id': 'page', 'op': 'get', 'table': 'items',"
                  .concat("'keys': '$keys'}], 'fields': ['items.price', 'items.stock',")
                  .concat("'items.added', 'items.sizes']}")
                  .replace('\'', '"'))
          .timeout(Duration.ofSeconds(10));

  private record Row(long id, @Column("price") Float cost, OffsetDateTime added, long[] sizes) {}

  private record Item(
      long id,
      @Column("items.price") Double price,
      @Column("items.added") Instant added,
      @Column("items.sizes") List<Long> sizes,
      @Column("channel:none") Double none) {}

  private record Narrow(@Column("items.stock") int stock) {}

  private record Unknown(String title) {}

  private record Words(@Column("items.sizes") List<String> sizes) {}

  public static void main(String[] args) {
    TrawlClient client = TrawlClient.of(System.getenv("TRAWL_ADDRESS")).build();
    recordsGoOutAndComeBack(client);
    anonymousClassesAreNotNull(client);
    valuesThatDoNotFitAreRefused(client);
    futuresRunAtOnce(client);
    callersCanGiveUp(client);
    client.close();
    refused(TrawlException.Unavailable.class, "closed", () -> get(client, "007"));
  }

  private static void recordsGoOutAndComeBack(TrawlClient client) {
    long id = Long.MAX_VALUE;
    OffsetDateTime noon = OffsetDateTime.parse("2024-05-02T14:00+02:00");
    List<Object> rows = List.of(new Row(id, 0.1f, noon, new long[] {id}), "{\n\"id\": 5\n}");
    same(new Applied(2, List.of(), 0), client.update("items", rows, LONG));
    same(
        List.of(
            new Item(id, 0.1, noon.toInstant(), List.of(id), null),
            new Item(5, null, null, null, null)),
        get(client, new long[] {id, 5}).get("page", Item.class));
  }

  private static void anonymousClassesAreNotNull(TrawlClient client) {
    client.update("items", List.of(Map.of("id", 6, "sizes", Map.of(7, "").keySet())), LONG);
    same(
        List.of(new Item(6, null, null, List.of(7L), null)),
        get(client, Map.of("", 6).values()).get("page", Item.class));
    refused(TrawlException.BadRequest.class, "anonymous", () -> get(client, new Object() {}));
  }

  private static void valuesThatDoNotFitAreRefused(TrawlClient client) {
    Class<?> misfit = IllegalArgumentException.class;
    Response nulls = get(client, "007");
    Response large = get(client, "18446744073709551615");
    refused(misfit, "007, which does not fit long id", () -> nulls.get("page", Item.class));
    refused(misfit, "615, which does not fit long id", () -> large.get("page", Item.class));
    refused(misfit, "null, which does not fit int", () -> nulls.get("page", Narrow.class));
    refused(misfit, "807, which does not fit int", () -> large.get("page", Narrow.class));
    refused(misfit, "does not fit java.util.List", () -> large.get("page", Words.class));
    refused(misfit, "no field title", () -> large.get("page", Unknown.class));
    refused(misfit, "the outputs are [page]", () -> large.get("pag"));
    Class<?> bad = TrawlException.BadRequest.class;
    refused(bad, "surrogate", () -> get(client, "🍵".substring(1)));
    List<?> rows = List.of(Map.of("id", 1), Map.of("id", 2, "price", Double.NaN));
    refused(bad, "line 2: NaN", () -> client.update("items", rows, LONG));
    same(true, client.updateAsync("items", rows, LONG).isCompletedExceptionally());
  }

  private static void futuresRunAtOnce(TrawlClient client) {
    List<String> ids = List.of("007", "9007199254740993");
    List<CompletableFuture<Response>> calls =
        IntStream.range(0, 40)
            .mapToObj(i -> client.queryAsync(GET.param("keys", ids.get(i % 2))))
            .toList();
    for (int i = 0; i < calls.size(); i++) {
      same(ids.get(i % 2), calls.get(i).join().get("page").get(0).id());
    }
    // What follows a future may block, even on the client.
    client.queryAsync(GET.param("keys", "007")).thenApply(r -> get(client, "007")).join();
  }

  private static void callersCanGiveUp(TrawlClient client) {
    Class<?> timeout = TrawlException.Timeout.class;
    Thread.currentThread().interrupt();
    refused(timeout, "interrupted", () -> get(client, "007"));
    same(true, Thread.interrupted());
    ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
    Context late = Context.current().withDeadlineAfter(-1, TimeUnit.SECONDS, timer);
    late.run(() -> refused(timeout, "deadline", () -> get(client, "007")));
    timer.shutdown();
  }

  private static Response get(TrawlClient client, Object keys) {
    return client.query(GET.param("keys", keys));
  }

  private static void same(Object want, Object got) {
    if (!want.equals(got)) {
      throw new AssertionError("want " + want + ", got " + got);
    }
  }

  private static void refused(Class<?> type, String words, Runnable call) {
    try {
      call.run();
    } catch (RuntimeException e) {
      if (type.isInstance(e) && e.getMessage().contains(words)) {
        return;
      }
      throw e;
    }
    throw new AssertionError("want a refusal with: " + words);
  }
}
