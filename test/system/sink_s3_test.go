package system

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/parquet-go/parquet-go"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/connectortest"
	"github.com/blinklist/blinklist/connectors/filesink"
	"github.com/blinklist/blinklist/internal/mqtttest"
)

const seaweedUsers = `{"identities": [
  {"name": "admin", "credentials": [{"accessKey": "admin", "secretKey": "s3cret"}], "actions": ["Admin", "Read", "List", "Write"]},
  {"name": "writer", "credentials": [{"accessKey": "writer", "secretKey": "s3cret"}], "actions": ["Write"]},
  {"name": "reader", "credentials": [{"accessKey": "reader", "secretKey": "s3cret"}], "actions": ["Read"]}]}`

// startSeaweedFS returns the address of an S3 service with the bucket "lake", and its administrator's client.
// Writes may wait for up to 15 s at first, while its new master waits for volume servers.
func startSeaweedFS(t *testing.T) (string, *s3.Client) {
	program := "weed"
	if prefix := os.Getenv("BLINKLIST_TEST_SEAWEEDFS"); prefix != "" {
		program = filepath.Join(prefix, "bin", program)
	}
	program, err := exec.LookPath(program)
	if err != nil {
		const advice = "SeaweedFS is missing: put weed in PATH, or set BLINKLIST_TEST_SEAWEEDFS to the folder that has bin/weed"
		if os.Getenv("CI") != "" {
			t.Fatal(advice)
		}
		t.Skip(advice)
	}
	program, err = filepath.Abs(program)
	must(t, err)
	dir, address := t.TempDir(), ""
	args := []string{
		"-logtostderr", "server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=64", "-volume.max=20", "-volume.minFreeSpace=0", "-filer.localSocket=" + dir + "/filer",
		"-s3", "-s3.config=" + write(t, "users.json", seaweedUsers), "-s3.port.iceberg=0", "-s3.localSocket=" + dir + "/s3",
	}
	for _, flag := range strings.Fields("master.port master.port.grpc volume.port volume.port.grpc filer.port filer.port.grpc s3.port.grpc s3.port") {
		address = mqtttest.FreeAddress(t)
		_, port, _ := net.SplitHostPort(address)
		args = append(args, "-"+flag+"="+port)
		t.Cleanup(func() { // it has no flag for where these go
			sockets, _ := filepath.Glob("/tmp/seaweedfs-*-grpc-" + port + ".sock")
			for _, socket := range sockets {
				_ = os.Remove(socket)
			}
		})
	}
	start(t, []string{"HOME=" + dir}, program, args...)
	client := s3.New(s3.Options{
		BaseEndpoint: new("http://" + address), UsePathStyle: true, Region: "us-east-1", Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider("admin", "s3cret", ""),
	})
	await(t, "<nil>", func() string {
		_, _ = client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("lake")})
		_, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: new("lake"), Key: new("ready"), Body: strings.NewReader(strings.Repeat("x", 1<<10))})
		return fmt.Sprint(err)
	})
	return address, client
}

func readParquet(t *testing.T, client *s3.Client, prefix string) (readings []connectortest.Reading) {
	listed, err := client.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: new("lake"), Prefix: &prefix})
	must(t, err)
	for _, entry := range listed.Contents {
		object, err := client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: new("lake"), Key: entry.Key})
		must(t, err)
		data, err := io.ReadAll(object.Body)
		must(t, err)
		must(t, object.Body.Close())
		rows, err := parquet.Read[struct {
			Device string `parquet:"device"`
			Micros int64  `parquet:"ts"`
			Value  int64  `parquet:"v"`
		}](bytes.NewReader(data), int64(len(data)))
		must(t, err)
		for _, row := range rows {
			readings = append(readings, connectortest.Reading{Device: row.Device, Time: time.UnixMicro(row.Micros), Value: row.Value})
		}
	}
	return readings
}

func TestSinkFilesOnS3(t *testing.T) {
	t.Parallel()
	address, client := startSeaweedFS(t)
	via := startRelay(t, address)
	exercise(t, destination{interrupt: via.interrupt, steps: []int{1}, Destination: connectortest.Destination{
		Connector: connectors.Connector{Name: "filesystem", Sink: filesink.Spec()}, SetDown: via.setDown, Secret: "s3cret",
		Target: func(t *testing.T, name string, _ bool) connectortest.Target {
			return connectortest.Target{
				Options: connectors.Options{
					"path": "s3://lake/" + name + "/day={ts|yyyy-MM-dd}", "format": "parquet", rolloverOption: "200 ms",
					"s3.endpoint": "http://" + via.address, "s3.access-key": "writer", "s3.secret-key": "s3cret",
				},
				Read: func() []connectortest.Reading { return readParquet(t, client, name+"/") },
			}
		},
	}})

	input := write(t, "input.csv", "device,ts,v\n../a b/?#%温,2024-01-02 03:04:05,7\n")
	convert := func(t *testing.T, bucket, key, secret string) *process {
		env := []string{"AWS_ACCESS_KEY_ID=" + key, "AWS_SECRET_ACCESS_KEY=" + secret, "AWS_EC2_METADATA_DISABLED=true", "HOME=" + t.TempDir()}
		return start(t, env, "blinklist", "run", write(t, "job.sql", fmt.Sprintf(`
CREATE TABLE input (device STRING, ts TIMESTAMP(3), v BIGINT) WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = 'csv');
CREATE TABLE lake (device STRING, ts TIMESTAMP(3), v BIGINT)
WITH ('connector' = 'filesystem', 'path' = 's3://%s/run/{device}', 'format' = 'parquet', 's3.endpoint' = 'http://%s');
INSERT INTO lake SELECT * FROM input`, input, bucket, address)))
	}
	t.Run("a run with keys from the environment", func(t *testing.T) {
		convert(t, "lake", "writer", "s3cret").output()
		target := connectortest.Target{Read: func() []connectortest.Reading { return readParquet(t, client, "run/%2e.%2fa%20b%2f%3f%23%25温/part-") }}
		target.Await(t, []connectortest.Reading{{Device: "../a b/?#%温", Time: time.Date(2024, 1, 2, 3, 4, 5, 0, time.UTC), Value: 7}})
	})
	t.Run("mistakes", func(t *testing.T) {
		convert(t, "lake", "writer", "wrong").fails("SignatureDoesNotMatch", "'s3.secret-key'")
		convert(t, "lake", "nobody", "s3cret").fails("InvalidAccessKeyId", "'s3.access-key'")
		convert(t, "lake", "reader", "s3cret").fails("AccessDenied", "s3:PutObject")
		convert(t, "pond", "writer", "s3cret").fails("bucket pond", "that the bucket exists")
	})
}
