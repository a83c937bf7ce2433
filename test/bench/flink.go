//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// flinkMain runs its arguments as SQL, on a cluster inside its own JVM, so that one process has all
// the CPU. Flink's SQL client would add its own start, and not every package of Flink has all of it.
// Window aggregates are always mini-batched, and their first phase spares the shuffle most rows.
const flinkMain = `import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

public class Job {
  public static void main(String[] statements) throws Exception {
    Configuration settings = new Configuration();
    settings.setString("execution.runtime-mode", "streaming");
    settings.setString("parallelism.default", "1");
    settings.setString("pipeline.object-reuse", "true");
    settings.setString("table.optimizer.agg-phase-strategy", "TWO_PHASE");
    settings.setString("table.local-time-zone", "UTC");
    for (String key : new String[] {"rest.address", "rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
      settings.setString(key, "127.0.0.1");
    }
    TableEnvironment tables = TableEnvironment.create(settings);
    for (String statement : statements) {
      tables.executeSql(statement).await();
    }
    System.exit(0);
  }
}
`

func runFlink(t *trial, input string, w workload) (*process, []string, error) {
	program, err := filepath.EvalSymlinks(*t.programs[flink])
	if err != nil {
		return nil, nil, err
	}
	home, output := filepath.Dir(filepath.Dir(program)), filepath.Join(t.dir, "stats")
	if jars, _ := filepath.Glob(filepath.Join(home, "lib", "flink-dist*.jar")); len(jars) > 0 {
		t.setVersion(flink, regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(filepath.Base(jars[0])))
	}
	args, err := flinkJavaOptions(home)
	if err != nil {
		return nil, nil, err
	}
	if err := t.write(map[string]string{"Job.java": flinkMain}); err != nil {
		return nil, nil, err
	}
	classPath := filepath.Join(home, "lib", "*") + ":."
	if _, err := t.finish(nil, "javac", "-proc:none", "-cp", classPath, "Job.java"); err != nil {
		return nil, nil, err
	}
	p, err := t.finish(nil, "java", append(args, "-Djava.io.tmpdir="+t.dir, "-cp", classPath, "Job",
		fmt.Sprintf("CREATE TABLE lines (device STRING, ts BIGINT, temperature DOUBLE, stamp AS TO_TIMESTAMP_LTZ(ts, 3), "+
			"WATERMARK FOR stamp AS stamp - INTERVAL '%.0f' SECOND) WITH (%s)", watermarkDelay.Seconds(), fileSource(input)),
		"CREATE VIEW readings AS SELECT device, stamp AS ts, temperature FROM lines",
		"CREATE TABLE stats (device STRING, window_start TIMESTAMP(3), n BIGINT, mean DOUBLE, lo DOUBLE, hi DOUBLE) WITH ("+fileSource(output)+")",
		"INSERT INTO stats "+statsQuery(w.window, ""))...)
	if err != nil {
		return nil, nil, err
	}
	parts, err := filepath.Glob(filepath.Join(output, "part-*"))
	return p, parts, err
}

// flinkJavaOptions are those with which the installation opens the JDK's modules to Flink.
func flinkJavaOptions(home string) ([]string, error) {
	text, err := os.ReadFile(filepath.Join(home, "conf", "config.yaml"))
	if err != nil {
		return nil, err
	}
	var config struct {
		Env struct {
			Java struct{ Opts struct{ All string } }
		}
	}
	err = yaml.Unmarshal(text, &config)
	return strings.Fields(config.Env.Java.Opts.All), err
}
