package bus

// OpDashboardLink asks for a link that signs the caller in to the dashboard.
const OpDashboardLink = "dashboard-link"
