import org.coppice.CoppiceException;
import org.coppice.Database;
import org.coppice.Sync;

/**
 * Ledger FOLDER URL [FROM TO AMOUNT]
 *
 * <p>Records a transfer on this device, syncs if the server can be reached, and prints the balances.
 */
public final class Ledger {
  private static final String MAP =
      "function (doc) { if (doc.amount) { emit(doc.from, -doc.amount); emit(doc.to, doc.amount); } }";
  private static final String DESIGN =
      "{\"views\": {\"balances\": {\"reduce\": \"_sum\", \"map\": " + quote(MAP) + "}}}";

  /** A real app would use its JSON library. */
  private static String quote(String text) {
    return '"' + text.replace("\\", "\\\\").replace("\"", "\\\"") + '"';
  }

  public static void main(String[] args) {
    if (args.length != 2 && args.length != 5) {
      System.err.println("Usage: Ledger FOLDER URL [FROM TO AMOUNT]");
      System.exit(2);
    }
    try (Database db = Database.open(args[0], "ledger")) {
      db.update("_design/ledger", current -> current == null ? DESIGN : null);
      if (args.length == 5) {
        long amount = Long.parseLong(args[4]);
        db.put(
            "{\"from\": " + quote(args[2]) + ", \"to\": " + quote(args[3]) + ", \"amount\": " + amount + "}");
      }

      try (Sync sync = db.sync("{\"url\": " + quote(args[1]) + ", \"create\": true}")) {
        sync.await(5000);
        System.out.println("Synced.");
      } catch (CoppiceException failure) {
        System.out.println("Not synced: " + failure.getError());
      }

      for (String row : db.query("ledger/balances", "{\"group\": true}").toList()) System.out.println(row);
    }
  }
}
