package org.coppice;

/** Serves a data folder to other devices. See {@link Database#serve}. */
public final class Server extends Handle {
  Server(long handle) {
    super(handle);
  }

  /** {@code {"url", "tls_url"}}: where peers find the database. */
  public String getInfo() {
    return Native.text(Native.serverInfo(handle));
  }
}
