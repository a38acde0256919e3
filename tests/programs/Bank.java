import java.lang.management.ManagementFactory;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.locks.ReentrantLock;

/** Deadlocks on a monitor and a ReentrantLock, with a third thread stuck behind them. */
public class Bank {
    static class Account {}

    static final Account account = new Account();
    static final ReentrantLock ledger = new ReentrantLock();
    static final CyclicBarrier bothHoldOne = new CyclicBarrier(2);

    static void pay(String payee, long cents) throws Exception {
        synchronized (account) {
            bothHoldOne.await();
            ledger.lock();
        }
    }

    static void audit() throws Exception {
        ledger.lock();
        bothHoldOne.await();
        synchronized (account) {}
    }

    interface Job { void run() throws Exception; }

    static Thread start(String name, Job job) {
        Thread thread = new Thread(() -> {
            try {
                job.run();
            } catch (Exception error) {
                throw new IllegalStateException(error);
            }
        }, name);
        thread.start();
        return thread;
    }

    public static void main(String[] arguments) throws Exception {
        start("teller", () -> pay("ACME", 1999));
        start("auditor", Bank::audit);
        while (ManagementFactory.getThreadMXBean().findDeadlockedThreads() == null) Thread.sleep(10);
        Thread customer = start("customer", () -> pay("Globex", 500));
        while (customer.getState() != Thread.State.BLOCKED) Thread.sleep(10);
        System.out.println("ready");
        customer.join();
    }
}
