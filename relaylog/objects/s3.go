package objects

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	dialTimeout = 5 * time.Second
	// stallTimeout is how long a transfer may go without a byte either way.
	stallTimeout = 20 * time.Second
	// maxSinglePut is S3's limit. Below it one request is used, which leaves no
	// parts behind when it fails.
	maxSinglePut = 5 << 30
	checksumKey  = "Sha256"
)

// S3 is a prefix in a bucket of S3 or of a compatible store.
type S3 struct {
	client *minio.Core
	bucket string
	prefix string // empty, or ending in a slash
}

// NewS3 takes credentials from AWS's variables and files, and from nowhere on
// the network. An empty endpoint is Amazon's.
func NewS3(bucket, prefix, endpoint string) (*S3, error) {
	at, err := url.Parse(cmp.Or(endpoint, "https://s3.amazonaws.com"))
	if err != nil {
		return nil, err
	}
	secure := at.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	transport.DialContext = dialWatched
	creds := credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}})
	if found, err := creds.GetWithContext(nil); err != nil || found.AccessKeyID == "" {
		return nil, errors.New("the archive has no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put them in ~/.aws/credentials")
	}
	client, err := minio.NewCore(at.Host, &minio.Options{
		Creds: creds, Secure: secure, Transport: transport, MaxRetries: 2, // callers try again too
		Region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	})
	if prefix = strings.Trim(prefix, "/"); prefix != "" {
		prefix += "/"
	}
	return &S3{client, bucket, prefix}, err
}

func (s *S3) String() string { return strings.TrimSuffix("s3://"+s.bucket+"/"+s.prefix, "/") }

// Endpoint implements Store.
func (s *S3) Endpoint() string { return s.client.EndpointURL().Host }

func (s *S3) fault(doing, key string, err error) error {
	if err == nil {
		return nil
	}
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		err = ErrNotFound
	}
	return fmt.Errorf("%s s3://%s/%s%s: %w", doing, s.bucket, s.prefix, key, err)
}

// List implements Store.
func (s *S3) List(ctx context.Context) (map[string]Info, error) {
	listed := map[string]Info{}
	for object := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: s.prefix, Recursive: true}) {
		if object.Err != nil {
			return nil, s.fault("listing", "", object.Err)
		}
		listed[strings.TrimPrefix(object.Key, s.prefix)] = Info{object.Size, object.LastModified}
	}
	// A listing that was cancelled just ends, and must not pass for a whole one.
	return listed, s.fault("listing", "", ctx.Err())
}

// Put implements Store.
func (s *S3) Put(ctx context.Context, key string, data *io.SectionReader, digest Digest) (err error) {
	options := minio.PutObjectOptions{ContentType: "application/octet-stream", UserMetadata: map[string]string{checksumKey: digest.SHA256}}
	if data.Size() <= maxSinglePut {
		options.DisableContentSha256 = true // no signature for each chunk: the whole has one
		_, err = s.client.PutObject(ctx, s.bucket, s.prefix+key, data, data.Size(), base64.StdEncoding.EncodeToString(digest.MD5), digest.SHA256, options)
	} else {
		options.SendContentMd5 = true
		_, err = s.client.Client.PutObject(ctx, s.bucket, s.prefix+key, data, data.Size(), options)
	}
	return s.fault("uploading", key, err)
}

// Checksum implements Store.
func (s *S3) Checksum(ctx context.Context, key string) (string, error) {
	info, err := s.client.StatObject(ctx, s.bucket, s.prefix+key, minio.StatObjectOptions{})
	return info.UserMetadata[checksumKey], s.fault("checking", key, err)
}

// Get implements Store.
func (s *S3) Get(ctx context.Context, key string, offset int64) (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	if offset > 0 {
		if err := options.SetRange(offset, 0); err != nil {
			return nil, err
		}
	}
	body, _, header, err := s.client.GetObject(ctx, s.bucket, s.prefix+key, options)
	if err == nil && offset > 0 && !strings.HasPrefix(header.Get("Content-Range"), fmt.Sprintf("bytes %d-", offset)) {
		err = errors.Join(errors.New("the store ignores ranges"), body.Close())
	}
	return body, s.fault("reading", key, err)
}

// Remove implements Store.
func (s *S3) Remove(ctx context.Context, key string) error {
	return s.fault("removing", key, s.client.RemoveObject(ctx, s.bucket, s.prefix+key, minio.RemoveObjectOptions{}))
}

// watched fails a connection that stalls, however long a transfer takes in all.
type watched struct{ net.Conn }

func dialWatched(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return watched{conn}, nil
}

func (c watched) Read(b []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout)) // a closed connection fails the read
	return c.Conn.Read(b)
}

func (c watched) Write(b []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout)) // as in Read
	return c.Conn.Write(b)
}
