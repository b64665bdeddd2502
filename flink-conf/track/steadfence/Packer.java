package steadfence;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/** Writes a MessagePack list of rows, which Python reads in one call to C. */
public final class Packer {
    private static final int HEAD = 5;

    private ByteBuffer buffer = ByteBuffer.allocate(1 << 16).position(HEAD);
    private int rows;

    public Packer row(int fields) {
        rows++;
        room(1).put((byte) (0x90 | fields));
        return this;
    }

    public Packer number(long value) {
        room(9).put((byte) 0xd3).putLong(value);
        return this;
    }

    public Packer text(String value) {
        byte[] bytes = value.getBytes(StandardCharsets.UTF_8);
        room(HEAD + bytes.length).put((byte) 0xdb).putInt(bytes.length).put(bytes);
        return this;
    }

    public Packer bytes(byte[] value) {
        room(HEAD + value.length).put((byte) 0xc6).putInt(value.length).put(value);
        return this;
    }

    public boolean isFull(int mostRows) {
        return rows >= mostRows || buffer.position() >= 1 << 20;
    }

    /** The list so far. The next one begins empty. */
    public byte[] take() {
        byte[] list = Arrays.copyOf(buffer.put(0, (byte) 0xdd).putInt(1, rows).array(), buffer.position());
        buffer.position(HEAD);
        rows = 0;
        return list;
    }

    private ByteBuffer room(int bytes) {
        if (buffer.remaining() < bytes) {
            buffer = ByteBuffer.allocate(2 * (buffer.position() + bytes)).put(buffer.flip());
        }
        return buffer;
    }
}
