package io.trawl;

import com.google.gson.JsonParseException;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.WatchedEvent;
import org.apache.zookeeper.Watcher.Event.KeeperState;
import org.apache.zookeeper.ZooKeeper;

/**
 * Follows a cluster's members in ZooKeeper, until its thread is interrupted. It meets any trouble
 * with a new session, which also serves for a ZooKeeper that has lost its data.
 */
final class Cluster implements Runnable {
  private static final int SESSION_MILLIS = 10_000;

  /** The part of a member's entry that a client needs. */
  private record Member(String name, String rpc, boolean ready) {}

  private final String servers;
  private final String folder;
  private final Nodes nodes;
  private Map<String, Member> known = Map.of();

  Cluster(String servers, String name, Nodes nodes) {
    this.servers = servers;
    this.folder = "/trawl/" + name;
    this.nodes = nodes;
  }

  @Override
  public void run() {
    nodes.explain("no node is known: ZooKeeper at " + servers + " has not answered");
    try {
      while (true) {
        BlockingQueue<WatchedEvent> events = new LinkedBlockingQueue<>();
        ZooKeeper session = null;
        try {
          session = new ZooKeeper(servers, SESSION_MILLIS, events::add);
          follow(session, events);
        } catch (IOException | KeeperException | RuntimeException e) {
          nodes.explain("no node is known: ZooKeeper at " + servers + ": " + e.getMessage());
        } finally {
          if (session != null) {
            session.close(); // which may swallow an interrupt
          }
        }
        if (nodes.isClosed()) {
          return;
        }
        Thread.sleep(ThreadLocalRandom.current().nextLong(200, 700));
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private void follow(ZooKeeper session, BlockingQueue<WatchedEvent> events)
      throws KeeperException, InterruptedException {
    // After an outage the members need time to register again, and are not gone meanwhile.
    Map<String, Member> awaited = new HashMap<>(known);
    long awaitedUntil = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(SESSION_MILLIS);
    Map<String, Optional<Member>> watched = new HashMap<>(); // by path
    while (true) {
      Map<String, Member> members = new HashMap<>();
      for (String name : list(session)) {
        String path = folder + "/" + name;
        if (!watched.containsKey(path)) {
          read(session, path, watched);
        }
        watched
            .getOrDefault(path, Optional.empty())
            .filter(member -> name.equals(member.name()))
            .ifPresent(member -> members.put(name, member));
      }
      awaited.keySet().removeAll(members.keySet());
      members.putAll(awaited);
      report(members);
      WatchedEvent event =
          awaited.isEmpty()
              ? events.take()
              : events.poll(awaitedUntil - System.nanoTime(), TimeUnit.NANOSECONDS);
      if (event == null) {
        awaited.clear();
      }
      for (; event != null; event = events.poll()) {
        if (event.getState() == KeeperState.Disconnected || !session.getState().isAlive()) {
          throw new KeeperException.ConnectionLossException();
        }
        watched.remove(event.getPath());
      }
    }
  }

  /** Returns the names in the cluster's folder, and watches it even if it is absent. */
  private List<String> list(ZooKeeper session) throws KeeperException, InterruptedException {
    return session.exists(folder, true) == null ? List.of() : session.getChildren(folder, true);
  }

  private static void read(ZooKeeper session, String path, Map<String, Optional<Member>> watched)
      throws KeeperException, InterruptedException {
    try {
      watched.put(path, parse(session.getData(path, true, null)));
    } catch (KeeperException.NoNodeException e) {
      watched.remove(path); // it has just left, so no watch was set
    }
  }

  private static Optional<Member> parse(byte[] entry) {
    try {
      return Optional.ofNullable(entry)
          .map(text -> Json.GSON.fromJson(new String(text, StandardCharsets.UTF_8), Member.class))
          .filter(member -> member.rpc() != null && Nodes.isAddress(member.rpc()));
    } catch (JsonParseException e) {
      return Optional.empty();
    }
  }

  /** Chooses the ready members or, if none is, any: they give partial answers or say why not. */
  private void report(Map<String, Member> members) {
    known = members;
    boolean anyReady = members.values().stream().anyMatch(Member::ready);
    if (members.isEmpty()) {
      nodes.explain("no node is listed in " + folder + " of ZooKeeper at " + servers);
    } else {
      nodes.set(
          members.values().stream().filter(m -> m.ready() || !anyReady).map(Member::rpc).toList());
    }
    nodes.settled.complete(null);
  }
}
