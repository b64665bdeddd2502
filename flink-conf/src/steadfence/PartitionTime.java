package steadfence;

/**
 * How far a partition has been read, in the broker's time. A stamp from a clock that is ahead does not count: once that
 * clock is put right, records would follow with earlier stamps, and no timer would fire until time had caught up.
 */
final class PartitionTime {
    /** Nothing that is still to be read was stamped before this. */
    long reached = Long.MIN_VALUE;
    /** The reader's listening time at the last record that counted. */
    long heardAt;

    private final long mostAheadMs;
    private boolean brokerAhead;

    PartitionTime(long mostAheadMs, long heardAt) {
        this.mostAheadMs = mostAheadMs;
        this.heardAt = heardAt;
    }

    /** A heartbeat bears the job's own clock, so it shows a wrong stamp however much later it is read. */
    void heartbeat(long stamp, long sentAt, long listenedMs) {
        brokerAhead = stamp - sentAt > mostAheadMs;
        reached = brokerAhead ? sentAt : stamp;
        heardAt = listenedMs;
    }

    void record(long stamp, long now, long listenedMs) {
        if (!brokerAhead && stamp - now <= mostAheadMs) {
            reached = stamp;
            heardAt = listenedMs;
        }
    }
}
