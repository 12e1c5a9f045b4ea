import com.amazon.randomcutforest.RandomCutForest;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;

/** AWS's forest as a command: Detector TRAIN.csv TEST.csv SCORES.txt, seeded by TSB_AD_SEED. */
public class Detector {
    public static void main(String[] args) throws IOException {
        RandomCutForest forest = trained(read(args[0]));
        try (var out = Files.newBufferedWriter(Path.of(args[2]))) {
            for (float[] row : read(args[1])) {
                out.write(forest.getAnomalyScore(row) + "\n");
            }
        }
    }

    static RandomCutForest trained(float[][] rows) {
        long seed = Long.parseLong(System.getenv().getOrDefault("TSB_AD_SEED", "2026"));
        RandomCutForest forest = RandomCutForest.builder()
                .dimensions(rows[0].length)
                .numberOfTrees(100)
                .sampleSize(256)
                .randomSeed(seed)
                .parallelExecutionEnabled(false)
                .build();
        for (float[] row : rows) {
            forest.update(row);
        }
        return forest;
    }

    static float[][] read(String path) throws IOException {
        try (Stream<String> lines = Files.lines(Path.of(path))) {
            return lines.map(Detector::parse).toArray(float[][]::new);
        }
    }

    private static float[] parse(String line) {
        String[] cells = line.split(",");
        float[] row = new float[cells.length];
        for (int i = 0; i < row.length; i++) {
            row[i] = Float.parseFloat(cells[i]);
        }
        return row;
    }
}
