package master

import (
	"context"
	"net/http"

	"github.com/natron-fleet/natron/internal/web"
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
	s.mountDashboard(mux, signer)
	stop, err := web.Serve(configured, s.secrets.CA, mux, s.Log.Named("http"))
	if err == nil {
		s.undo = append(s.undo, stop)
	}
	return err
}
