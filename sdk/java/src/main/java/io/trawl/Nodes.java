package io.trawl;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Nodes that give the same answers. */
final class Nodes {
  private static final Pattern ADDRESS =
      Pattern.compile("(?:[\\w.-]+|\\[[\\w:.]+]):([0-9]{1,5})");

  /** Completes once there is no point in waiting to learn of nodes. */
  final CompletableFuture<Void> settled = new CompletableFuture<>();

  private final Function<String, Node> connect;
  private final List<Node> leaving = new ArrayList<>();
  private volatile Map<String, Node> byAddress = Map.of();
  private volatile String whyNone = "no node is known";
  private boolean closed;

  Nodes(Function<String, Node> connect) {
    this.connect = connect;
  }

  static boolean isAddress(String address) {
    Matcher match = ADDRESS.matcher(address);
    int port = match.matches() ? Integer.parseInt(match.group(1)) : 0;
    return port > 0 && port < 65536;
  }

  /** Replaces the nodes. Calls under way on those that leave go on to their end. */
  synchronized void set(Collection<String> addresses) {
    if (closed) {
      return;
    }
    Map<String, Node> old = byAddress;
    Map<String, Node> next = new HashMap<>();
    for (String address : addresses) {
      next.computeIfAbsent(address, a -> old.containsKey(a) ? old.get(a) : connect.apply(a));
    }
    byAddress = next;
    leaving.removeIf(node -> node.channel.isTerminated());
    for (Node node : old.values()) {
      if (!next.containsKey(node.address)) {
        node.channel.shutdown();
        leaving.add(node);
      }
    }
  }

  /** Says what calls are told while no node is known. */
  synchronized void explain(String why) {
    if (!closed) {
      whyNone = why;
    }
  }

  /** Returns the nodes in the order in which to try them: at random, with the avoided ones last. */
  List<Node> order() {
    List<Node> all = new ArrayList<>(byAddress.values());
    if (all.isEmpty()) {
      throw new TrawlException.Unavailable(whyNone);
    }
    Collections.shuffle(all, ThreadLocalRandom.current());
    int preferred = 0;
    for (int i = 0; i < all.size(); i++) {
      if (!all.get(i).isAvoided()) {
        Collections.swap(all, preferred++, i);
      }
    }
    return all;
  }

  synchronized boolean isClosed() {
    return closed;
  }

  void close() {
    synchronized (this) {
      explain("the client is closed");
      set(List.of());
      closed = true;
      leaving.forEach(node -> node.channel.shutdownNow());
    }
    settled.complete(null);
  }
}
