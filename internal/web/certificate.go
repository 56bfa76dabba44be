package web

import (
	"crypto/tls"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/keys"
)

// certificateAge is how long the files are left unread.
const certificateAge = time.Second

// certificates returns the source of the server's certificate. A renewal writes two files, so while
// they do not make a pair the last good one serves.
func (s Settings) certificates(ca *keys.CA, log *zap.Logger) (func(*tls.ClientHelloInfo) (*tls.Certificate, error), error) {
	if s.Certificate == "" {
		return ca.ServerCertificates(s.Names, time.Now), nil
	}
	current, err := s.readCertificate()
	if err != nil {
		return nil, err
	}
	var (
		mu     sync.Mutex
		read   = time.Now()
		broken bool
	)
	return func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(read) < certificateAge {
			return current, nil
		}
		fresh, err := s.readCertificate()
		if err == nil {
			current = fresh
		} else if !broken {
			log.Warn("the last certificate stays in use", zap.Error(err))
		}
		read, broken = time.Now(), err != nil
		return current, nil
	}, nil
}

func (s Settings) readCertificate() (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(s.Certificate, s.Key)
	if err != nil {
		return nil, fmt.Errorf("http_tls_certificate %s and http_tls_key %s must be a pair of PEM files: %w", s.Certificate, s.Key, err)
	}
	return &pair, nil
}
