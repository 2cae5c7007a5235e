package org.coppice;

/** Reads from one moment, and collects writes. See {@link Database#transact}. */
public final class Transaction {
  public interface Body {
    void run(Transaction transaction);
  }

  private final long handle;

  Transaction(long handle) {
    this.handle = handle;
  }

  /** Null if there is no such document. */
  public String get(String id) {
    return Callbacks.orNull(Native.transactionGet(handle, Native.name(id)));
  }

  public void put(String document) {
    Native.transactionPut(handle, Native.bytes(document));
  }
}
