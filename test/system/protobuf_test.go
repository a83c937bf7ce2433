package system

import (
	"os"
	"path/filepath"
	"testing"
)

func TestCheckReadsADescriptorSetFromBesideTheJob(t *testing.T) {
	set, err := os.ReadFile("../../connectors/protobuf/testdata/kinds.desc")
	must(t, err)
	job := write(t, "job.sql", `CREATE TABLE t (f64 INT) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in',
  'protobuf.descriptor-set-file' = 'kinds.desc', 'protobuf.message-class-name' = 'plant.Reading',
  'format' = 'protobuf'); SELECT * FROM t;`)
	start(t, nil, "blinklist", "check", job).fails("job.sql:2:", "kinds.desc", "from the folder of the job's file")
	must(t, os.WriteFile(filepath.Join(filepath.Dir(job), "kinds.desc"), set, 0o600))
	start(t, nil, "blinklist", "check", job).fails("job.sql:3:", "column f64 is double in the descriptor; declare it as DOUBLE")
}
