package steadfence;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/** Reads MessagePack whose shape is known: lists, whole numbers, text, bytes and nil. */
public final class Unpacker {
    private final ByteBuffer in;

    public Unpacker(byte[] packed) {
        in = ByteBuffer.wrap(packed);
    }

    /** The length of the list that begins here. */
    public int list() {
        int kind = in.get() & 0xff;
        return kind < 0xa0 ? kind & 0x0f : (int) unsigned(kind == 0xdc ? 2 : 4);
    }

    public long number() {
        byte first = in.get();
        int kind = first & 0xff;
        if (kind < 0x80 || kind >= 0xe0) {
            return first;
        }
        int width = 1 << (kind & 3), spare = 64 - 8 * width;
        return kind < 0xd0 ? unsigned(width) : unsigned(width) << spare >> spare;
    }

    public String text() {
        int kind = in.get() & 0xff;
        int length = kind < 0xc0 ? kind & 0x1f : (int) unsigned(1 << (kind - 0xd9));
        String text = new String(in.array(), in.position(), length, StandardCharsets.UTF_8);
        in.position(in.position() + length);
        return text;
    }

    /** Null for nil. */
    public byte[] bytes() {
        int kind = in.get() & 0xff;
        if (kind == 0xc0) {
            return null;
        }
        byte[] bytes = new byte[(int) unsigned(1 << (kind - 0xc4))];
        in.get(bytes);
        return bytes;
    }

    private long unsigned(int width) {
        long value = 0;
        for (int left = width; left > 0; left--) {
            value = value << 8 | in.get() & 0xff;
        }
        return value;
    }
}
