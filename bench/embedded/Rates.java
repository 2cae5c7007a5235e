import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.coppice.Database;
import org.coppice.Rows;

/** Rates FOLDER INPUTS: the workloads of rates.cpp, through the JVM binding. */
public final class Rates {
  private static final int SINGLE_COMMITS = 2000;
  private static final int WRITER_THREADS = 8;
  private static final int PASSES = 5;

  private static String inputs;

  private static List<String> lines(String name) throws IOException {
    return Files.readAllLines(Path.of(inputs, name));
  }

  private static void require(boolean holds, String what) {
    if (!holds) throw new AssertionError(what);
  }

  private static void report(String name, long count, Runnable work) {
    long start = System.nanoTime();
    work.run();
    System.out.printf(Locale.ROOT, "%s %.3f%n", name, count * 1e9 / (System.nanoTime() - start));
  }

  /** The untimed passes warm the caches and the compiler. */
  private static void reportWarm(String name, long count, Runnable pass) {
    Runnable passes = () -> IntStream.range(0, PASSES).forEach(done -> pass.run());
    passes.run();
    report(name, count * PASSES, passes);
  }

  private static void measureReads(Database db) throws IOException {
    List<String> ids = lines("shuffled_ids");
    report("jvm_first_get", ids.size(), () -> ids.forEach(db::get));
    reportWarm("jvm_get", ids.size(), () -> ids.forEach(db::get));
    reportWarm("jvm_scan", ids.size(), () -> {
      try (Rows rows = db.changes("{\"include_docs\":true}")) {
        int count = 0;
        while (rows.next() != null) count++;
        require(count == ids.size(), "The scan is short");
      }
    });

    db.put(lines("design").get(0));
    List<String> balances = lines("balances");
    reportWarm("jvm_balance", balances.size() / 2, () -> {
      for (int line = 0; line < balances.size(); line += 2) {
        List<String> rows = db.query("ledger/balance", balances.get(line)).toList();
        require(rows.equals(balances.subList(line + 1, line + 2)), "Wrong balance");
      }
    });
  }

  private static void measureCommits(String name, String folder, List<String> documents, int threads) {
    try (Database db = Database.open(folder + "/" + name, "bench")) {
      report(name, threads * SINGLE_COMMITS,
          ()
              -> IntStream.range(0, threads)
                  .mapToObj(
                      thread -> documents.subList(thread * SINGLE_COMMITS, (thread + 1) * SINGLE_COMMITS))
                  .map(share
                      -> CompletableFuture.runAsync(
                          () -> share.forEach(db::put), task -> new Thread(task).start()))
                  .collect(Collectors.toList())
                  .forEach(CompletableFuture::join));
    }
  }

  public static void main(String[] args) throws IOException {
    inputs = args[1];
    List<String> documents = lines("documents");
    List<String> batches = lines("batches");
    try (Database db = Database.open(args[0] + "/jvm", "bench")) {
      report("jvm_insert", documents.size(), () -> batches.forEach(db::putMany));
      measureReads(db);
    }
    measureCommits("jvm_commit", args[0], documents, 1);
    measureCommits("jvm_threads", args[0], documents, WRITER_THREADS);
  }
}
