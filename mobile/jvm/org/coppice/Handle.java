package org.coppice;

/** Something that is open. Any thread may use it. Once it is closed, its methods throw the error "closed". */
public class Handle implements AutoCloseable {
  final long handle;

  Handle(long handle) {
    this.handle = handle;
  }

  /**
   * Closes it, and all that was made from it. It waits for calls and callbacks that are running, unless it is
   * called from a callback.
   */
  @Override
  public final void close() {
    Native.close(handle);
  }
}
