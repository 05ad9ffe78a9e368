import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.annotations.SerializedName;
import io.trawl.Column;
import io.trawl.Query;
import io.trawl.TrawlClient;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.net.URL;
import java.time.Duration;
import java.util.List;
import java.util.Map;

/** Measures the CPU for feeds that are read into records, through the client or over HTTP. */
final class Feeds {
  private static final Gson GSON = new Gson();
  private static final Query FEED = Query.stored("feed").timeout(Duration.ofSeconds(10));

  private record Card(
      String id,
      double score,
      @Column("items.title") String title,
      @Column("items.category") String category,
      @Column("items.brand") String brand,
      @Column("items.price") double price) {}

  private record Fields(
      @SerializedName("items.title") String title,
      @SerializedName("items.category") String category,
      @SerializedName("items.brand") String brand,
      @SerializedName("items.price") double price) {}

  private record JsonCard(String id, double score, Fields fields) {}

  private record Body(Map<String, List<JsonCard>> results) {}

  static Object measure(TrawlClient client, String http, List<String> users) throws IOException {
    URL url = http == null ? null : URI.create("http://" + http + "/v1/query").toURL();
    Duration start = cpu();
    double sum = 0;
    for (String user : users) {
      sum += url == null ? throughClient(client, user) : overHttp(url, user);
    }
    return Map.of("cpu_seconds", cpu().minus(start).toNanos() / 1e9, "sum", sum);
  }

  private static Duration cpu() {
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow();
  }

  private static double throughClient(TrawlClient client, String user) {
    double sum = 0;
    for (Card c : client.query(FEED.param("user", user)).get("page", Card.class)) {
      sum += c.score + c.price + c.id.length();
      sum += c.title.length() + c.category.length() + c.brand.length();
    }
    return sum;
  }

  private static double overHttp(URL url, String user) throws IOException {
    var request = Map.of("dag", "feed", "params", Map.of("user", user), "timeout_ms", 10_000);
    HttpURLConnection connection = (HttpURLConnection) url.openConnection(Proxy.NO_PROXY);
    connection.setDoOutput(true);
    try (OutputStream out = connection.getOutputStream()) {
      out.write(GSON.toJson(request).getBytes(UTF_8));
    }
    double sum = 0;
    try (InputStream in = connection.getInputStream()) { // the connection is kept for the next
      Body body = GSON.fromJson(new String(in.readAllBytes(), UTF_8), Body.class);
      for (JsonCard c : body.results.get("page")) {
        sum += c.score + c.fields.price + c.id.length();
        sum += c.fields.title.length() + c.fields.category.length() + c.fields.brand.length();
      }
    }
    return sum;
  }
}
