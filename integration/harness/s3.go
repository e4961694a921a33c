package harness

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	seaweedRelease = "4.18"

	s3Bucket = "binlogs"
	s3Key    = "test-key"
	s3Secret = "test-s3-s3cret"
	s3Region = "us-east-1"
)

// s3Environment overrides the user's own, so that no client looks elsewhere for credentials.
var s3Environment = []string{
	"AWS_ACCESS_KEY_ID=" + s3Key, "AWS_SECRET_ACCESS_KEY=" + s3Secret, "AWS_SESSION_TOKEN=", "AWS_REGION=" + s3Region, "AWS_EC2_METADATA_DISABLED=true",
}

// S3 is a running SeaweedFS with one bucket.
type S3 struct {
	*Process
	Port int

	dir    string
	args   []string
	client *minio.Core
}

// StartS3 starts a store whose listeners are all on loopback, with telemetry
// off. The program is the one that WEED names, or is installed from conda-forge.
func StartS3(t T) *S3 {
	t.Helper()
	s := &S3{Port: FreePort(t), dir: t.TempDir()}
	s.args = []string{
		"server", "-dir=" + s.dir, "-ip=" + Host, "-ip.bind=" + Host, "-master.telemetry=false",
		"-master.electionTimeout=100ms", "-master.heartbeatInterval=20ms", "-master.volumeSizeLimitMB=1024",
		"-volume.max=100", "-volume.minFreeSpace=0",
		"-filer", "-filer.localSocket=" + filepath.Join(s.dir, "filer.sock"),
		"-s3", "-s3.ip.bind=" + Host, fmt.Sprint("-s3.port=", s.Port), "-s3.port.iceberg=0", "-s3.localSocket=" + filepath.Join(s.dir, "s3.sock"),
	}
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		grpc := FreePort(t)
		if s.args = append(s.args, fmt.Sprintf("-%s.port.grpc=%d", part, grpc)); part != "s3" {
			s.args = append(s.args, fmt.Sprintf("-%s.port=%d", part, FreePort(t)))
		}
		// No option moves this socket, and a kill leaves it behind.
		t.Cleanup(func() { _ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", part, grpc)) })
	}
	var err error
	s.client, err = minio.NewCore(s.Addr(), &minio.Options{Creds: credentials.NewStaticV4(s3Key, s3Secret, ""), Region: s3Region, MaxRetries: 1})
	Check(t, err)
	t.Cleanup(func() {
		if s.Process == nil {
			return
		}
		if s.Kill(); t.Failed() {
			t.Logf("S3 on port %d:\n%s", s.Port, s.tail())
		}
	})
	s.Start(t)
	Check(t, s.client.MakeBucket(context.Background(), s3Bucket, minio.MakeBucketOptions{}))
	Eventually(t, func() error { return s.put(context.Background(), "ready", make([]byte, 64<<10), nil) })
	return s
}

func weed(t T) string {
	t.Helper()
	if named := os.Getenv("WEED"); named != "" {
		return named
	}
	name := "seaweedfs-" + seaweedRelease
	defer lock(t, name)()
	prefix := cachePath(t, name)
	path := filepath.Join(prefix, "bin", "weed")
	if _, err := exec.LookPath(path); err != nil {
		install(t, prefix, "no SeaweedFS found: install it and name its weed program in WEED", "seaweedfs="+seaweedRelease)
	}
	return path
}

// Start brings the store back after Kill, and waits until it answers. It may
// take no objects for some seconds more.
func (s *S3) Start(t T) {
	t.Helper()
	cmd := exec.Command(weed(t), s.args...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), s3Environment...)
	s.Process = startProcess(t, cmd, filepath.Join(s.dir, "weed.log"))
	Eventually(t, func() error {
		if !s.Running() {
			t.Fatalf("SeaweedFS did not start:\n%s", s.tail())
		}
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		_, err := s.client.ListBuckets(ctx)
		return err
	})
}

// Addr returns host:port.
func (s *S3) Addr() string { return loopback(s.Port) }

// ArchiveTable returns the [archive] table for a prefix of the store at address,
// which may be a Proxy's. Further keys may be appended.
func ArchiveTable(address, prefix string) string {
	return fmt.Sprintf("[archive]\nurl = \"s3://%s/%s\"\nendpoint = \"http://%s\"\n", s3Bucket, prefix, address)
}

// Keys lists the objects under a prefix, in order.
func (s *S3) Keys(t T, prefix string) (keys []string) {
	t.Helper()
	for object := range s.client.ListObjectsIter(context.Background(), s3Bucket, minio.ListObjectsOptions{Prefix: strings.TrimSuffix(prefix, "/") + "/", Recursive: true}) {
		Check(t, object.Err)
		keys = append(keys, object.Key)
	}
	return keys
}

// Download copies an object to w with one plain request, and returns its size.
func (s *S3) Download(t T, key string, w io.Writer) int64 {
	t.Helper()
	body, _, _, err := s.client.GetObject(context.Background(), s3Bucket, key, minio.GetObjectOptions{})
	Check(t, err)
	defer body.Close()
	// Without ReadFrom, which for io.Discard reads in small pieces.
	size, err := io.CopyBuffer(struct{ io.Writer }{w}, body, make([]byte, 256<<10))
	Check(t, err)
	return size
}

// Get returns an object.
func (s *S3) Get(t T, key string) []byte {
	t.Helper()
	var data bytes.Buffer
	s.Download(t, key, &data)
	return data.Bytes()
}

// Put stores an object as any tool would, without the relay's metadata.
func (s *S3) Put(t T, key string, data []byte) {
	t.Helper()
	Check(t, s.put(context.Background(), key, data, nil))
}

// Corrupt flips a bit in the middle of an object, and keeps its metadata.
func (s *S3) Corrupt(t T, key string) {
	t.Helper()
	info, err := s.client.StatObject(context.Background(), s3Bucket, key, minio.StatObjectOptions{})
	Check(t, err)
	data := s.Get(t, key)
	data[len(data)/2] ^= 1
	Check(t, s.put(context.Background(), key, data, info.UserMetadata))
}

// Remove deletes an object.
func (s *S3) Remove(t T, key string) {
	t.Helper()
	Check(t, s.client.RemoveObject(context.Background(), s3Bucket, key, minio.RemoveObjectOptions{}))
}

func (s *S3) put(ctx context.Context, key string, data []byte, metadata map[string]string) error {
	_, err := s.client.Client.PutObject(ctx, s3Bucket, key, bytes.NewReader(data), int64(len(data)), minio.PutObjectOptions{UserMetadata: metadata})
	return err
}
