package org.coppice;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;

/** The rows of a query as JSON, read as they are asked for, and once only. Close it: it pins old data. */
public final class Rows extends Handle implements Iterable<String> {
  Rows(long handle) {
    super(handle);
  }

  /** Null after the last. */
  public String next() {
    SpareBytes spare = SpareBytes.ofThread();
    return spare.text(Native.next(handle, spare.array));
  }

  /** What CouchDB sends beside the rows, such as total_rows, last_seq or bookmark. Ask after the last row. */
  public String getSummary() {
    return Native.text(Native.summary(handle));
  }

  /** Reads the rest, and closes. */
  public List<String> toList() {
    try (Rows rows = this) {
      List<String> all = new ArrayList<>();
      for (String row : rows) all.add(row);
      return all;
    }
  }

  @Override
  public Iterator<String> iterator() {
    return new Iterator<String>() {
      private String ahead;

      @Override
      public boolean hasNext() {
        if (ahead == null) ahead = Rows.this.next();
        return ahead != null;
      }

      @Override
      public String next() {
        if (!hasNext()) throw new NoSuchElementException();
        String row = ahead;
        ahead = null;
        return row;
      }
    };
  }
}
