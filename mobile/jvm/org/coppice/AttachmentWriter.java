package org.coppice;

import java.io.IOException;
import java.io.OutputStream;

/** Collects an attachment's bytes. Closing it before {@link #attach} drops them. */
public final class AttachmentWriter extends OutputStream {
  private final long handle;

  AttachmentWriter(long handle) {
    this.handle = handle;
  }

  @Override
  public void write(int value) throws IOException {
    write(new byte[] {(byte) value}, 0, 1);
  }

  @Override
  public void write(byte[] bytes, int offset, int length) throws IOException {
    if (offset < 0 || length < 0 || length > bytes.length - offset) throw new IndexOutOfBoundsException();
    try {
      Native.write(handle, bytes, offset, length);
    } catch (CoppiceException failure) {
      throw new IOException(failure);
    }
  }

  /**
   * Saves the bytes in a child of {@code rev}, which is null for a new document. Gives {@code {"id",
   * "rev"}}.
   */
  public String attach(String id, String rev) {
    return Native.text(Native.attach(handle, Native.name(id), Native.bytes(rev)));
  }

  @Override
  public void close() {
    Native.close(handle);
  }
}
