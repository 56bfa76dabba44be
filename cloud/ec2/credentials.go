package ec2

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/smithy-go/logging"

	"github.com/natron-fleet/natron/cloud/translate"
)

// instanceRole, as id or key, is how Salt asks for the role of the instance that it runs on.
const instanceRole = "use-instance-role-credentials"

// credentialsTimeout bounds the search, which the SDK detaches from the caller's context.
const credentialsTimeout = 2 * time.Minute

// identity says whom requests are signed as.
type identity struct {
	ID      string `salt:"id,access_key_id,aws_access_key_id"`
	Key     string `salt:"key,secret_access_key,aws_secret_access_key"`
	Token   string `salt:"session_token,aws_session_token"`
	Profile string `salt:"aws_profile"`
	Role    string `salt:"role_arn"`
}

func (i *identity) checkKey(origin translate.Origin) error {
	switch i.ID, i.Key = strings.TrimSpace(i.ID), strings.TrimSpace(i.Key); {
	case i.Profile != "" && i.ID+i.Key != "":
		return origin.Errorf("aws_profile", "aws_profile cannot be used with id and key; remove one or the other")
	case i.ID == instanceRole || i.Key == instanceRole:
		i.ID, i.Key = instanceRole, ""
	case i.ID == "" && i.Key != "":
		return origin.Errorf("key", "key is set, but id is not; set both, or neither to use the AWS credential chain")
	case i.ID != "" && i.Key == "":
		return origin.Errorf("id", "id is set, but key is not; set both, or neither to use the AWS credential chain")
	}
	return nil
}

// credentialsError means that no request was sent. It hides its cause, whose code is not EC2's answer.
type credentialsError string

func (e credentialsError) Error() string { return string(e) }

// sharedCredentials lets the machines of one map share a search, and one session of a role.
func (d *driver) sharedCredentials(ctx context.Context) (aws.Credentials, error) {
	ctx, cancel := context.WithTimeout(ctx, credentialsTimeout)
	defer cancel()
	return d.lookups.credentials.Get(ctx, d.scope(), func() (aws.Credentials, error) {
		own, err := d.ownCredentials(ctx)
		if err != nil || d.Role == "" {
			return own, err
		}
		client := d.sts(credentials.StaticCredentialsProvider{Value: own})
		assumed, err := stscreds.NewAssumeRoleProvider(client, d.Role, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName, o.Duration = "natron", time.Hour
		}).Retrieve(ctx)
		if err != nil {
			return assumed, credentialsError(fmt.Sprintf("assuming the role %s: %s; check role_arn, and that the role trusts these credentials", d.Role, answerOf(err)))
		}
		return assumed, nil
	})
}

func (d *driver) ownCredentials(ctx context.Context) (found aws.Credentials, err error) {
	switch d.ID {
	case "":
		if found, err = d.searchChain(ctx); err != nil {
			err = credentialsError(fmt.Sprintf("the AWS credential chain gave nothing (%v); set id and key in the provider, "+
				"or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the master's environment", err))
		}
	case instanceRole:
		if found, err = ec2rolecreds.New(askMetadataDirectly).Retrieve(ctx); err != nil {
			err = credentialsError(fmt.Sprintf("%s needs a master on an EC2 instance with a role (%v); attach one, or set id and key", instanceRole, err))
		}
	default:
		found = aws.Credentials{AccessKeyID: d.ID, SecretAccessKey: d.Key, SessionToken: d.Token}
	}
	return found, err
}

func (d *driver) searchChain(ctx context.Context) (aws.Credentials, error) {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(d.Region), config.WithSharedConfigProfile(d.Profile), config.WithLogger(logging.Nop{}),
		config.WithEC2RoleCredentialOptions(askMetadataDirectly),
		config.WithEndpointCredentialOptions(func(o *endpointcreds.Options) { o.HTTPClient = directClient() }),
	}
	// The SDK refuses to combine this variable with any client but its own.
	if os.Getenv("AWS_CA_BUNDLE") == "" {
		options = append(options, config.WithHTTPClient(d.env.Accounts.Client(d.scope("chain"), d.limit)))
	}
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return aws.Credentials{}, err
	}
	return loaded.Credentials.Retrieve(ctx)
}

func askMetadataDirectly(o *ec2rolecreds.Options) {
	o.Client = imds.New(imds.Options{HTTPClient: directClient()})
}

// directClient is for the link-local services that hand out a host's role. A proxy would answer with its own.
func directClient() *http.Client {
	return &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 2 * time.Second}
}
