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
	configured, err := web.ReadSettings(s.Settings)
	for _, warning := range configured.Warnings {
		s.Log.Warn(warning)
	}
	if err != nil || configured.Port == 0 {
		return err
	}
	mux, signer := http.NewServeMux(), s.signer()
	api.Mount(mux, s.apiConfig(configured))
	s.mountDashboard(mux, signer)
	if err := s.measureFleet(); err != nil {
		return err
	}
	return s.serveHTTP(configured, mux)
}

func (s *services) apiConfig(configured web.Settings) api.Config {
	log := s.Log.Named("http")
	return api.Config{
		Signer: s.signer(), Authoriser: s.authoriser, Keys: s.keysBucket, Store: s.journal.Store, Metrics: s.meter.Handler(log),
		Clients: configured.Clients, TokenLifetime: configured.TokenLifetime, Log: log,
	}
}

func (s *services) serveHTTP(configured web.Settings, mux *http.ServeMux) error {
	stop, err := web.Serve(configured, s.secrets.CA, mux, s.Log.Named("http"))
	if err == nil {
		s.undo = append(s.undo, stop)
	}
	return err
}
