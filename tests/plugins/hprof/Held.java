/** Holds a few objects with known values until its input ends. */
public class Held {
    static class Base { int hidden = 1; }

    static class Item extends Base {
        int hidden = 2;
        boolean yes = true;
        char letter = 'x';
        double half = 0.5;
        long big = -5000000000L;
        Object self = this;
    }

    static final Item[] items = new Item[1234];
    static final byte[] large = new byte[3 << 20];

    public static void main(String[] arguments) throws Exception {
        for (int index = 0; index < items.length; index++) {
            items[index] = new Item();
        }
        System.out.println("ready");
        System.in.read();
    }
}
