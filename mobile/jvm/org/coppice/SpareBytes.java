package org.coppice;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;

/**
 * A thread's array for results on their way to becoming strings. A new array for each would cost more than a
 * cached read. Native code puts a result that fits here, after its size.
 */
final class SpareBytes {
  private static final int CAPACITY = 8 << 10;
  private static final ThreadLocal<SpareBytes> OF_THREAD = new ThreadLocal<SpareBytes>() {
    @Override
    protected SpareBytes initialValue() {
      return new SpareBytes();
    }
  };

  final byte[] array = new byte[CAPACITY];
  private final ByteBuffer numbers = ByteBuffer.wrap(array).order(ByteOrder.nativeOrder());

  static SpareBytes ofThread() {
    return OF_THREAD.get();
  }

  String text(byte[] result) {
    return result == array ? new String(array, 4, numbers.getInt(0), StandardCharsets.UTF_8)
                           : Native.text(result);
  }
}
