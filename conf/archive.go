package conf

import (
	"net/url"
	"strings"
)

// Archive says where closed files are kept beyond the local disk.
type Archive struct {
	URL string `toml:"url"`
	// Endpoint is empty for Amazon S3.
	Endpoint string `toml:"endpoint"`
	// Retention is 0 to keep files whatever their age.
	Retention Duration `toml:"retention"`
}

// Location splits the URL.
func (a *Archive) Location() (bucket, prefix string) {
	bucket, prefix, _ = strings.Cut(strings.TrimPrefix(a.URL, "s3://"), "/")
	return bucket, prefix
}

// Neither message repeats the value, in which someone may have put a key.
func (c *checker) archive(a *Archive) {
	if bucket, _ := a.Location(); !strings.HasPrefix(a.URL, "s3://") || bucket == "" || strings.ContainsAny(bucket, "@: ") || strings.Contains(a.URL, "?") {
		c.fail("archive.url", `must have the form "s3://bucket/prefix"; credentials come from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY`)
	}
	at, err := url.Parse(a.Endpoint)
	if a.Endpoint != "" && (err != nil || at.Scheme != "http" && at.Scheme != "https" || at.Host == "" || at.User != nil || strings.Trim(at.Path, "/") != "") {
		c.fail("archive.endpoint", `must have the form "https://host" or "http://host:port", with no path or password`)
	}
}
