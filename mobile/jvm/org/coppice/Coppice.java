package org.coppice;

/** The library as a whole. */
public final class Coppice {
  private Coppice() {}

  /** {@code {"version", "javascript"}} */
  public static String about() {
    return Native.text(Native.about());
  }

  /** Gives {@code {"level", "message"}} from {@code level} up: "debug", "info", "warning" or "error". */
  public static Handle log(String level, Listener listener) {
    return new Handle(Native.log(Native.bytes(level), Callbacks.listener(listener)));
  }
}
