import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.concurrent.ThreadLocalRandom;

/** A pool of threads, whose habit is the first argument. */
public class Pool {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static final Object MONITOR = new Object();
    static volatile double lastSum;

    public static void main(String[] arguments) {
        String mode = arguments[0];
        if (mode.equals("garbage")) {
            makeGarbage();
        }
        for (int number = 1; number <= 8; number++) {
            new Thread(() -> work(mode), "worker-" + number).start();
        }
    }

    static void work(String mode) {
        while (true) {
            switch (mode) {
                case "parallel" -> compute(5);
                case "synchronized" -> {
                    synchronized (MONITOR) {
                        compute(5);
                    }
                    // The next job takes a moment to come, so that no thread keeps the monitor.
                    sleep(1);
                }
                case "sleeps" -> {
                    compute(2);
                    sleep(ThreadLocalRandom.current().nextInt(10, 40));
                }
                case "bursts" -> {
                    sleep(500 - System.currentTimeMillis() % 500);
                    compute(15);
                }
                default -> throw new IllegalArgumentException(mode);
            }
            System.out.println();
        }
    }

    /** Keeps the heap nearly full of objects that live long, so that every collection is a full one. */
    static void makeGarbage() {
        long[][] live = new long[1_150_000][];
        for (int at = 0; at < live.length; at++) {
            live[at] = new long[8];
        }
        while (true) {
            System.out.println();
            for (int turn = 0; turn < 10_000; turn++) {
                live[ThreadLocalRandom.current().nextInt(live.length)] = new long[8];
            }
        }
    }

    static void compute(int milliseconds) {
        long end = THREADS.getCurrentThreadCpuTime() + milliseconds * 1_000_000L;
        while (THREADS.getCurrentThreadCpuTime() < end) {
            double sum = 0;
            for (int n = 1; n < 20_000; n++) {
                sum += Math.sqrt(n);
            }
            lastSum = sum;
        }
    }

    static void sleep(long milliseconds) {
        try {
            Thread.sleep(milliseconds);
        } catch (InterruptedException interruption) {
            throw new IllegalStateException(interruption);
        }
    }
}
