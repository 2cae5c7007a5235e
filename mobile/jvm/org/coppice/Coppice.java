package org.coppice;

/** The library as a whole. */
public final class Coppice {
  private Coppice() {}

  /** {@code {"version", "javascript"}} */
  public static String about() {
    return Native.text(Native.about());
  }

  /**
   * After the error "corruption": copies all that can be read of a folder, which must be closed, into a new one.
   * Gives {@code {"ok", "damaged_files", "databases"}}.
   */
  public static String salvage(String damagedFolder, String newFolder) {
    return Native.text(Native.salvage(Native.bytes(damagedFolder), Native.bytes(newFolder)));
  }

  /** Gives {@code {"level", "message"}} from {@code level} up: "debug", "info", "warning" or "error". */
  public static Handle log(String level, Listener listener) {
    return new Handle(Native.log(Native.bytes(level), Callbacks.listener(listener)));
  }
}
