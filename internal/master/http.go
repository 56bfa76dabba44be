package master

import (
	"context"
	"net/http"

	"github.com/natron-fleet/natron/internal/web"
	"github.com/natron-fleet/natron/internal/web/api"
	"github.com/natron-fleet/natron/internal/web/session"
)

func (s *services) signer() *session.Signer {
	return &session.Signer{Secrets: s.secrets, Rights: s.authoriser.Rights, As: s.as}
}

func (s *services) startHTTP(context.Context) error {
	for _, warning := range s.web.Warnings {
		s.Log.Warn(warning)
	}
	if s.web.Port == 0 {
		return nil
	}
	mux, signer := http.NewServeMux(), s.signer()
	api.Mount(mux, s.apiConfig())
	s.mountDashboard(mux, signer)
	if err := s.measureFleet(); err != nil {
		return err
	}
	return s.serveHTTP(mux)
}

func (s *services) apiConfig() api.Config {
	log := s.Log.Named("http")
	return api.Config{
		Signer: s.signer(), Authoriser: s.authoriser, Keys: s.keysBucket, Store: s.journal.Store, Metrics: s.meter.Handler(log),
		Clients: s.web.Clients, TokenLifetime: s.web.TokenLifetime, Log: log,
	}
}

func (s *services) serveHTTP(mux *http.ServeMux) error {
	stop, err := web.Serve(s.web, s.secrets.CA, mux, s.Log.Named("http"))
	if err == nil {
		s.undo = append(s.undo, stop)
	}
	return err
}
