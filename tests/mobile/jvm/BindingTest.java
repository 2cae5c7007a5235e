import java.io.InputStream;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.coppice.*;

/** What the binding adds to coppice.h: text, streams, exceptions and threads. A failure is thrown. */
public final class BindingTest {
  private static final String TREE = "\uD83C\uDF33";

  private static void expect(Object actual, Object expected) {
    if (!Objects.equals(actual, expected))
      throw new AssertionError("Expected " + expected + ", got " + actual);
  }

  private static void expectIn(String text, String part) {
    if (text == null || !text.contains(part)) throw new AssertionError("Expected " + part + " in " + text);
  }

  private static RuntimeException thrownBy(Runnable action) {
    try {
      action.run();
    } catch (RuntimeException thrown) {
      return thrown;
    }
    throw new AssertionError("Nothing was thrown");
  }

  private static String errorOf(Runnable action) {
    return ((CoppiceException) thrownBy(action)).getError();
  }

  private static void awaitNews(BlockingQueue<String> news, String part) throws InterruptedException {
    while (!Objects.requireNonNull(news.poll(60, TimeUnit.SECONDS), part).contains(part)) continue;
  }

  /** JSON is easier to read here with single quotes. */
  private static String json(String text) {
    return text.replace('\'', '"');
  }

  private static String member(String object, String name) {
    return object.replaceAll(".*\"" + name + "\":\"([^\"]*)\".*", "$1");
  }

  private static void textCrossesWhole(Database db) {
    db.put(json("{'_id': 'a\\u0000" + TREE + "', 'escaped': '\\ud83c\\udf33'}"));
    expectIn(db.get("a\0" + TREE), json("'escaped':'" + TREE + "'"));
    expect(errorOf(() -> db.get("a")), "not_found");
    expect(errorOf(() -> db.put(json("{'half': '\uD83C'}"))), "bad_request");
    expect(errorOf(() -> db.put("{}\0 and more")), "bad_request");
    expect(errorOf(() -> db.put(null)), "bad_request");
    expectIn(thrownBy(() -> db.put(json("{'_" + TREE + "': 1}"))).getMessage(), TREE);

    // On both sides of the size at which a result needs an array of its own.
    for (int size = 8100; size < 8140; size++) {
      String text = "x".repeat(size) + TREE;
      db.put(json("{'_id': '" + size + "', 'text': '" + text + "'}"));
      expect(db.get("" + size).endsWith(json("'text':'" + text + "'}")), true);
    }
  }

  private static void callbacksThrowThrough(Database db) {
    RuntimeException mine = new IllegalStateException();
    expect(thrownBy(() -> db.update("a", none -> { throw mine; })), mine);
    expect(db.update("a", none -> none), null);
    expect(errorOf(() -> db.update("a", none -> "{")), "bad_request");

    Transaction[] kept = {null};
    db.transact(transaction -> {
      expect(transaction.get("a"), null);
      transaction.put(json("{'_id': 'a'}"));
      kept[0] = transaction;
    });
    expect(errorOf(() -> kept[0].get("a")), "closed");
    expect(db.allDocs(null).toList().size(), 1);

    db.defineView("broken", "1", null, (document, emitter) -> { throw new ArithmeticException(TREE); });
    expectIn(thrownBy(() -> db.query("broken", null)).getMessage(), "ArithmeticException: " + TREE);
  }

  private static void attachmentsAreStreams(Database db) throws Exception {
    byte[] bytes = new byte[100_000];
    new java.util.Random(1).nextBytes(bytes);
    try (AttachmentWriter writer = db.writeAttachment(TREE, "image/png")) {
      writer.write(bytes, 1, bytes.length - 1);
      writer.attach("a", null);
    }
    try (InputStream reader = db.readAttachment("a", null, TREE)) {
      expect(Arrays.equals(reader.readAllBytes(), Arrays.copyOfRange(bytes, 1, bytes.length)), true);
    }
  }

  private static void listenersRunOnOtherThreads(Database db) throws Exception {
    BlockingQueue<String> news = new LinkedBlockingQueue<>();
    Thread.setDefaultUncaughtExceptionHandler((thread, thrown) -> news.add(thrown.toString()));
    Handle failing = db.watchChanges(null, changes -> { throw new ArithmeticException(); });
    db.put("{}");
    awaitNews(news, "ArithmeticException");
    failing.close();
    Thread.setDefaultUncaughtExceptionHandler(null);

    db.defineView("all", "1", "_count", (document, emitter) -> emitter.emit("null", null));
    db.watchQuery("all", null, news::add);
    db.putMany("["
        + "{},".repeat(2998) + "{}]");
    awaitNews(news, json("'value':3000"));
    db.watchFind(json("{'selector': {'n': 1}}"), news::add);
    db.put(json("{'_id': 'found', 'n': 1}"));
    awaitNews(news, "found");
  }

  private static void aRunawayScriptLeavesTheStackWhole(Database db) {
    db.put(json(
        "{'_id': '_design/d', 'views': {'v': {'map': 'function (doc) { (function f() { f(); })(); }'}}}"));
    db.put("{}");
    expect(db.query("d/v", null).toList(), List.of());
  }

  private static void devicesSyncAndResolve(Database db) throws Exception {
    try (Database other = Database.openInMemory();
        Server server = other.serve(json("{'username': 'peer', 'password': 'secret'}"))) {
      db.put(json("{'_id': 'room', 'guest': 'Ann'}"));
      other.put(json("{'_id': 'room', 'guest': 'Bob'}"));
      BlockingQueue<String> news = new LinkedBlockingQueue<>();
      String url = member(server.getInfo(), "url").replace("//", "//peer:secret@");
      Sync sync = db.sync(json("{'live': true, 'url': '" + url + "'}"), news::add);
      awaitNews(news, json("'state':'idle'"));
      expectIn(db.conflicts(null), "room");
      expectIn(db.conflict("room"), "Bob");

      db.watchChanges(json("{'include_docs': true}"), news::add);
      db.resolveWith(conflict -> json("{'doc': {'guest': 'both'}}"));
      awaitNews(news, "both");
      sync.awaitDocument("room", 60_000);
      expectIn(other.get("room"), "both");
      sync.retryRefused();
      sync.await(60_000);
      expect(sync.evict(json("{'_id': 'room'}")), json("{'evicted':1,'kept':0}"));
      sync.fetch("room", 60_000);
      expectIn(db.get("room"), "both");
      db.close();
      expect(errorOf(sync::getStatus), "closed");
    }
  }

  interface Case {
    void run(Database db) throws Exception;
  }

  public static void main(String[] args) throws Exception {
    List<Case> cases = List.of(BindingTest::textCrossesWhole, BindingTest::callbacksThrowThrough,
        BindingTest::attachmentsAreStreams, BindingTest::listenersRunOnOtherThreads,
        BindingTest::aRunawayScriptLeavesTheStackWhole, BindingTest::devicesSyncAndResolve);
    for (Case one : cases) {
      try (Database db = Database.openInMemory()) {
        one.run(db);
      }
    }
    System.out.println(cases.size() + " passed");
  }
}
