package minion

import "context"

func (m *minion) keepSchedule(context.Context) {}
