package ec2

import "testing"

func TestThrottlingAndLackOfCapacityAreToldFromServerErrors(t *testing.T) {
	fromEC2 := func(code string) string {
		return "<Response><Errors><Error><Code>" + code + "</Code></Error></Errors></Response>"
	}
	for _, c := range []struct {
		body         string
		status, want int
	}{
		{fromEC2("RequestLimitExceeded"), 503, 429},
		{"<ErrorResponse><Error><Code>Throttling</Code></Error></ErrorResponse>", 400, 429},
		{fromEC2("Unavailable"), 503, 503},
		{fromEC2("InsufficientInstanceCapacity"), 500, 409},
		{fromEC2("VcpuLimitExceeded"), 400, 400},
		{"\n<?xml version=\"1.0\"?>\n<DescribeVolumesResponse/>", 200, 200},
		{"", 200, 502},
	} {
		if got := plainStatus(c.status, []byte(c.body)); got != c.want {
			t.Errorf("%d %s counts as %d, want %d", c.status, c.body, got, c.want)
		}
	}
}
