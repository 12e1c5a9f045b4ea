import com.amazon.randomcutforest.RandomCutForest;
import java.io.IOException;
import java.util.Scanner;
import java.util.function.Consumer;

/**
 * Times AWS's forest in one long-lived JVM. For each folder named on standard input, which holds
 * first.csv, train.csv, score.csv, update.csv and score_and_update.csv, prints seconds per row as
 * JSON.
 */
public class Timer {
    static double sink; // keeps the results alive

    public static void main(String[] args) throws IOException {
        Scanner folders = new Scanner(System.in);
        while (folders.hasNextLine()) {
            String folder = folders.nextLine();
            float[][] first = Detector.read(folder + "/first.csv");
            long start = System.nanoTime();
            Detector.trained(first);
            double starting = (System.nanoTime() - start) / 1e9 / first.length;
            float[][] train = Detector.read(folder + "/train.csv");
            start = System.nanoTime();
            RandomCutForest forest = Detector.trained(train);
            double fit = (System.nanoTime() - start) / 1e9 / train.length;
            double score = time(folder, "score", row -> sink += forest.getAnomalyScore(row));
            double attribution = time(
                    folder, "score", row -> sink += forest.getAnomalyAttribution(row).high[0]);
            double update = time(folder, "update", forest::update);
            double both = time(folder, "score_and_update", row -> {
                sink += forest.getAnomalyScore(row);
                forest.update(row);
            });
            System.out.println("{\"first\": " + starting + ", \"fit\": " + fit + ", \"score\": "
                    + score + ", \"attribution\": " + attribution + ", \"update\": " + update
                    + ", \"score_and_update\": " + both + "}");
        }
    }

    static double time(String folder, String name, Consumer<float[]> call) throws IOException {
        float[][] rows = Detector.read(folder + "/" + name + ".csv");
        long start = System.nanoTime();
        for (float[] row : rows) {
            call.accept(row);
        }
        return (System.nanoTime() - start) / 1e9 / rows.length;
    }
}
