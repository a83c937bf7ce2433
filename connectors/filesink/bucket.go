package filesink

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/blinklist/blinklist/connectors"
	"github.com/blinklist/blinklist/connectors/internal/certs"
	"github.com/blinklist/blinklist/connectors/internal/scalar"
	"github.com/blinklist/blinklist/connectors/internal/web"
)

const (
	endpointOption  = "s3.endpoint"
	regionOption    = "s3.region"
	accessKeyOption = "s3.access-key"
	secretKeyOption = "s3.secret-key"
	tokenOption     = "s3.session-token"
	pathStyleOption = "s3.path.style.access"

	defaultRegion = "us-east-1"
)

func bucketOptions() []connectors.Option {
	return append(certs.Options(),
		connectors.Option{Name: endpointOption, Check: func(value string) error {
			if u, ok := web.ParseURL(value); !ok || u.User != nil || u.RawQuery != "" {
				return errors.New("expected a URL such as https://host:port, with no password or query in it")
			}
			return nil
		}},
		connectors.Option{Name: pathStyleOption, Check: scalar.OneOf("true", "false")},
		connectors.Option{Name: regionOption}, connectors.Option{Name: tokenOption},
		connectors.Option{Name: accessKeyOption}, connectors.Option{Name: secretKeyOption},
	)
}

func checkBucketOptions(bucket string, options connectors.Options) error {
	for _, option := range bucketOptions() {
		switch _, set := options[option.Name]; {
		case set && bucket == "":
			return fmt.Errorf("'%s' applies only to S3: remove it, or write 'path' as s3://bucket/prefix", option.Name)
		case set && strings.HasPrefix(option.Name, "tls.") && (options[endpointOption] == "" || strings.HasPrefix(options[endpointOption], "http:")):
			return fmt.Errorf("'%s' needs an '%s' that starts with https://", option.Name, endpointOption)
		case set && options[option.Name] == "":
			return fmt.Errorf("'%s' is empty: give it a value, or remove it", option.Name)
		}
	}
	if access, secret := options[accessKeyOption] != "", options[secretKeyOption] != ""; access != secret || !access && options[tokenOption] != "" {
		return fmt.Errorf("set both '%s' and '%s', or no keys and no token to use the machine's AWS credentials", accessKeyOption, secretKeyOption)
	}
	return nil
}

// bucket writes each file with one PUT, which is atomic. A repeat replaces the object with its equal.
type bucket struct {
	name   string
	config connectors.Config
	files  certs.Files
	// client is nil until the first write, and after one that failed, so that renewed files are picked up.
	client *s3.Client
	web    *http.Client
}

func newBucket(name string, config connectors.Config) (*bucket, error) {
	files, err := certs.Of(config.Options)
	return &bucket{name: name, config: config, files: files}, err
}

func (b *bucket) prepare(ctx context.Context) error {
	if b.client != nil {
		return nil
	}
	settings, err := b.settings(ctx)
	if err != nil {
		return err
	}
	options := b.config.Options
	endpoint, pathStyle := options[endpointOption], options[pathStyleOption]
	if endpoint != "" {
		address, _ := url.Parse(endpoint)
		host := address.Hostname()
		if strings.EqualFold(pathStyle, "false") {
			host = b.name + "." + host
		}
		security, err := b.files.Load(b.config, host)
		if err != nil {
			return err
		}
		b.web = web.NewClient(b.config, security)
	}
	b.client = s3.NewFromConfig(settings, func(o *s3.Options) {
		if endpoint != "" {
			o.BaseEndpoint, o.HTTPClient = &endpoint, b.web
		}
		if o.UsePathStyle = strings.EqualFold(pathStyle, "true"); o.BaseEndpoint != nil {
			// Many other stores know neither a host name for each bucket nor checksums that follow the body.
			o.UsePathStyle, o.RequestChecksumCalculation = !strings.EqualFold(pathStyle, "false"), aws.RequestChecksumCalculationWhenRequired
		}
		o.Retryer = retry.NewStandard(func(o *retry.StandardOptions) { o.RateLimiter = ratelimit.None })
	})
	return nil
}

// settings asks nothing of the machine, but for its region, if the table has keys.
func (b *bucket) settings(ctx context.Context) (aws.Config, error) {
	options := b.config.Options
	client := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.DialContext = b.config.Dial })
	if options[accessKeyOption] != "" {
		return aws.Config{
			HTTPClient: client, Region: cmp.Or(options[regionOption], os.Getenv("AWS_REGION"), defaultRegion),
			RequestChecksumCalculation: aws.RequestChecksumCalculationWhenSupported,
			Credentials:                credentials.NewStaticCredentialsProvider(options[accessKeyOption], options[secretKeyOption], options[tokenOption]),
		}, nil
	}
	settings, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithHTTPClient(client), awsconfig.WithRegion(options[regionOption]),
		awsconfig.WithDefaultRegion(defaultRegion), awsconfig.WithLogger(logging.Nop{}))
	if err == nil {
		_, err = settings.Credentials.Retrieve(ctx)
	}
	if err != nil {
		return settings, fmt.Errorf("found no AWS credentials: set '%s' and '%s', or give this process AWS_ACCESS_KEY_ID and "+
			"AWS_SECRET_ACCESS_KEY, a profile or a role (%w)", accessKeyOption, secretKeyOption, err)
	}
	return settings, nil
}

func (b *bucket) put(ctx context.Context, name string, data []byte) error {
	_, err := b.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &b.name, Key: new(strings.TrimPrefix(name, "/")), Body: bytes.NewReader(data)})
	if err != nil {
		return fmt.Errorf("bucket %s: %w", b.name, explainRequest(err))
	}
	return nil
}

// explainRequest leaves out the store's own message where the code says enough, as that may repeat a key or a token.
func explainRequest(err error) error {
	if unsent, is := errors.AsType[*smithyhttp.RequestSendError](err); is {
		return fmt.Errorf("%w; check that the store is up, and '%s' or '%s'", web.WithoutURL(unsent.Err), endpointOption, regionOption)
	}
	answer, is := errors.AsType[smithy.APIError](err)
	if !is {
		return err
	}
	var advice string
	switch answer.ErrorCode() {
	case "NoSuchBucket":
		advice = "create the bucket, or correct 'path'"
	case "InvalidAccessKeyId", "SignatureDoesNotMatch":
		advice = fmt.Sprintf("check '%s' and '%s', or the machine's AWS credentials", accessKeyOption, secretKeyOption)
	case "ExpiredToken", "InvalidToken":
		advice = "renew the session's token"
	case "AccessDenied", "Forbidden":
		advice = "check that the bucket exists, and allow these credentials s3:PutObject below 'path' and any KMS key of the bucket"
	case "RequestTimeTooSkewed":
		advice = "correct this machine's clock"
	case "PermanentRedirect", "MovedPermanently", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException":
		region := "the bucket's region"
		if response, is := errors.AsType[*smithyhttp.ResponseError](err); is {
			region = cmp.Or(response.Response.Header.Get("X-Amz-Bucket-Region"), region)
		}
		advice = fmt.Sprintf("set '%s' to %s", regionOption, region)
	case "NotFound", "MethodNotAllowed":
		advice = fmt.Sprintf("check that '%s' is the store's address for S3", endpointOption)
	default:
		advice = answer.ErrorMessage()
	}
	return fmt.Errorf("the store answered %s; %s", answer.ErrorCode(), advice)
}

func (b *bucket) close() {
	if b.client = nil; b.web != nil {
		b.web.CloseIdleConnections()
	}
}
