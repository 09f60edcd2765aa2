AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Threadkeep, a multi-tenant, auditable store for the conversations of LLM agents

Parameters:
  ExistingDomainName:
    Type: String
    Default: ""
    AllowedPattern: "|[a-z][a-z0-9-]{2,27}"
    Description: An OpenSearch Service domain in this account and Region. Empty creates one.
  ExistingDomainEndpoint:
    Type: String
    Default: ""
    AllowedPattern: "|https://[A-Za-z0-9.-]+"
    ConstraintDescription: must be https:// and a host name, with no path or trailing slash
    Description: That domain's address, starting with https://
  SubnetIds:
    Type: CommaDelimitedList
    Default: ""
    Description: For an existing VPC domain, private subnets that reach it and SSM.
  SecurityGroupIds:
    Type: CommaDelimitedList
    Default: ""
    Description: For an existing VPC domain, security groups that it admits on port 443.
  DomainLayout:
    Type: String
    Default: three-nodes
    AllowedValues: [three-nodes, two-nodes, single-node]
    Description: Size of a created domain. A single node has no replica, so losing it loses data.
  DomainInstanceType:
    Type: String
    Default: ""
    AllowedPattern: '|[a-z0-9]+\.[a-z0-9]+\.search'
    Description: Empty is t3.medium.search, or t3.small.search for a single node.
  DomainVolumeGiB:
    Type: Number
    Default: 10
    MinValue: 10
    Description: Disk of each node of a created domain.
  DomainEngineVersion:
    Type: String
    Default: OpenSearch_3.5
    AllowedPattern: 'OpenSearch_(2\.19|3\.[0-9]+)'
  IndexPrefix:
    Type: String
    Default: .plugins-memory
    AllowedPattern: '\.?[a-z0-9][a-z0-9_-]{0,63}'
    Description: Start of every index name. Stacks that share a domain need prefixes of which none starts another.
  RedactProfile:
    Type: String
    Default: none
    AllowedValues: [none, pci_dss, pii_basic, soc2, iso_27001, gdpr, ccpa, fedramp, nist_800_53, hipaa]
    Description: The redaction profile, until it is set through /_cluster/settings.
  CacheSeconds:
    Type: Number
    Default: 10
    MinValue: 1
    MaxValue: 10
    Description: How long a function uses settings and API keys before it checks them for changes.
  DeferralsPerMinute:
    Type: Number
    Default: 16
    MinValue: 0
    MaxValue: 1000
    Description: For how many conversations of an org, each minute, one function instance may defer indexing until a search.
  JwtIssuer:
    Type: String
    Default: ""
    Description: The iss claim of accepted bearer tokens. Empty accepts API keys only.
  JwtAudience:
    Type: String
    Default: ""
  JwtJwksUrl:
    Type: String
    Default: ""
    AllowedPattern: "|https://.+"
  JwtOrg:
    Type: String
    Default: ""
    Description: The one org of every token. Set this or JwtOrgClaim.
  JwtOrgClaim:
    Type: String
    Default: ""
    Description: The claim that names the org. It must be one that users cannot edit.
  JwtUserClaim:
    Type: String
    Default: sub
  JwtRolesClaim:
    Type: String
    Default: roles
  JwtBackendRolesClaim:
    Type: String
    Default: backend_roles
  JwtDefaultRoles:
    Type: String
    Default: ""
    Description: Comma-separated roles for a token that names no Threadkeep role.
  JwtAllowedRoles:
    Type: String
    Default: memory_read,memory_read_write
    Description: Comma-separated roles that a token may hold.
  LegacyUrl:
    Type: String
    Default: ""
    AllowedPattern: "|https://.+"
    Description: The cluster to migrate ML Commons memories from. Empty is this stack's own domain.
  LegacyDomainArn:
    Type: String
    Default: ""
    AllowedPattern: "|arn:[a-z-]+:es:[a-z0-9-]+:[0-9]{12}:domain/[a-z0-9-]+"
    Description: That cluster's ARN, to read it with signed requests.
  LegacyCredentialsParameter:
    Type: String
    Default: ""
    AllowedPattern: "|/[A-Za-z0-9_./-]+"
    ConstraintDescription: must be a parameter name that starts with /
    Description: An SSM SecureString that holds user:password, to read the source with a password instead.
  MemoryMB:
    Type: Number
    Default: 1024
    MinValue: 512
    MaxValue: 10240
    Description: Memory of each function. Lambda gives CPU in proportion, a whole core at 1769.
  ThrottleRate:
    Type: Number
    Default: 100
    MinValue: 1
    Description: Requests a second that the gateway allows to each route.
  ThrottleBurst:
    Type: Number
    Default: 200
    MinValue: 1
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
  DiskAlarmMiB:
    Type: Number
    Default: 2560
    MinValue: 1
    Description: Free disk on a node below which the alarm fires. A quarter of the volume is usual.
  AlarmEmail:
    Type: String
    Default: ""
    Description: An address to subscribe to the alarm topic.

Rules:
  ExistingDomainIsNamedInFull:
    RuleCondition: !Or
      - !Not [!Equals [!Ref ExistingDomainName, ""]]
      - !Not [!Equals [!Ref ExistingDomainEndpoint, ""]]
    Assertions:
      - AssertDescription: Set ExistingDomainName and ExistingDomainEndpoint together.
        Assert: !And
          - !Not [!Equals [!Ref ExistingDomainName, ""]]
          - !Not [!Equals [!Ref ExistingDomainEndpoint, ""]]
  VpcIsNamedInFull:
    RuleCondition: !Or
      - !Not [!Contains [!Ref SubnetIds, ""]]
      - !Not [!Contains [!Ref SecurityGroupIds, ""]]
    Assertions:
      - AssertDescription: Set SubnetIds and SecurityGroupIds together.
        Assert: !And
          - !Not [!Contains [!Ref SubnetIds, ""]]
          - !Not [!Contains [!Ref SecurityGroupIds, ""]]
  TokensAreFullyChecked:
    RuleCondition: !Not [!Equals [!Ref JwtIssuer, ""]]
    Assertions:
      - AssertDescription: JwtIssuer needs JwtAudience and JwtJwksUrl.
        Assert: !And
          - !Not [!Equals [!Ref JwtAudience, ""]]
          - !Not [!Equals [!Ref JwtJwksUrl, ""]]
      - AssertDescription: JwtIssuer needs JwtOrg or JwtOrgClaim.
        Assert: !Or
          - !Not [!Equals [!Ref JwtOrg, ""]]
          - !Not [!Equals [!Ref JwtOrgClaim, ""]]
      - AssertDescription: Set JwtOrg or JwtOrgClaim, not both.
        Assert: !Or
          - !Equals [!Ref JwtOrg, ""]
          - !Equals [!Ref JwtOrgClaim, ""]
  TokenSettingsHaveAnIssuer:
    RuleCondition: !Equals [!Ref JwtIssuer, ""]
    Assertions:
      - AssertDescription: JwtAudience and JwtJwksUrl need JwtIssuer.
        Assert: !And
          - !Equals [!Ref JwtAudience, ""]
          - !Equals [!Ref JwtJwksUrl, ""]
  LegacyDomainHasAnAddress:
    RuleCondition: !Not [!Equals [!Ref LegacyDomainArn, ""]]
    Assertions:
      - AssertDescription: LegacyDomainArn needs LegacyUrl.
        Assert: !Not [!Equals [!Ref LegacyUrl, ""]]

Mappings:
  Layouts:
    three-nodes: {Nodes: 3, InstanceType: t3.medium.search}
    two-nodes: {Nodes: 2, InstanceType: t3.medium.search}
    single-node: {Nodes: 1, InstanceType: t3.small.search}

Conditions:
  CreateDomain: !Equals [!Ref ExistingDomainName, ""]
  Replicated: !Not [!Equals [!Ref DomainLayout, single-node]]
  HasInstanceType: !Not [!Equals [!Ref DomainInstanceType, ""]]
  InVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]
  HasLegacyDomain: !Not [!Equals [!Ref LegacyDomainArn, ""]]
  HasLegacyCredentials: !Not [!Equals [!Ref LegacyCredentialsParameter, ""]]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]

Globals:
  Function:
    Runtime: python3.14
    Architectures: [arm64]
    MemorySize: !Ref MemoryMB
    Timeout: 29
    Layers: [!Ref CoreLayer]
    VpcConfig: !If
      - InVpc
      - {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}
      - !Ref AWS::NoValue
    Environment:
      Variables:
        POWERTOOLS_SERVICE_NAME: !Ref AWS::StackName
        POWERTOOLS_METRICS_NAMESPACE: Threadkeep
        # Otherwise a cold start reads every package's metadata to look for plugins.
        PYDANTIC_DISABLE_PLUGINS: __all__
        THREADKEEP_OPENSEARCH_URL: !If [CreateDomain, !Sub "https://${Domain.DomainEndpoint}", !Ref ExistingDomainEndpoint]
        THREADKEEP_INDEX_PREFIX: !Ref IndexPrefix
        # The template owns no parameter under this path, or a stack update would write its value back.
        THREADKEEP_SETTINGS_PATH: !Sub /threadkeep/${AWS::StackName}
        THREADKEEP_CACHE_SECONDS: !Ref CacheSeconds
        THREADKEEP_DEFERRALS_PER_MINUTE: !Ref DeferralsPerMinute
        THREADKEEP_REDACT_PROFILE: !Ref RedactProfile
        THREADKEEP_JWT_ISSUER: !Ref JwtIssuer
        THREADKEEP_JWT_AUDIENCE: !Ref JwtAudience
        THREADKEEP_JWT_JWKS_URL: !Ref JwtJwksUrl
        THREADKEEP_JWT_ORG: !Ref JwtOrg
        THREADKEEP_JWT_ORG_CLAIM: !Ref JwtOrgClaim
        THREADKEEP_JWT_USER_CLAIM: !Ref JwtUserClaim
        THREADKEEP_JWT_ROLES_CLAIM: !Ref JwtRolesClaim
        THREADKEEP_JWT_BACKEND_ROLES_CLAIM: !Ref JwtBackendRolesClaim
        THREADKEEP_JWT_DEFAULT_ROLES: !Ref JwtDefaultRoles
        THREADKEEP_JWT_ALLOWED_ROLES: !Ref JwtAllowedRoles

Resources:
  Api:
    Type: AWS::Serverless::Api
    Properties:
      Name: !Ref AWS::StackName
      StageName: v1
      # Without this, SAM also deploys a stage named Stage, which has no throttle.
      OpenApiVersion: 3.0.1
      # An edge-optimized API rejects a GET with a body.
      EndpointConfiguration: {Type: REGIONAL}
      # Bodies reach the functions byte for byte; as text, the gateway would replace what is not UTF-8.
      BinaryMediaTypes: ["*~1*"]
      MethodSettings:
        - ResourcePath: /*
          HttpMethod: "*"
          ThrottlingRateLimit: !Ref ThrottleRate
          ThrottlingBurstLimit: !Ref ThrottleBurst
      GatewayResponses:
        # The gateway's name for an unknown route.
        MISSING_AUTHENTICATION_TOKEN:
          StatusCode: 404
          ResponseTemplates:
            application/json: >-
              {"error": {"root_cause": [{"type": "resource_not_found_exception", "reason": "no such route"}],
              "type": "resource_not_found_exception", "reason": "no such route"}, "status": 404}
        # On an unknown route, it takes any Authorization header for an AWS signature. No real route checks one.
        INVALID_SIGNATURE:
          StatusCode: 404
          ResponseTemplates:
            application/json: >-
              {"error": {"root_cause": [{"type": "resource_not_found_exception", "reason": "no such route"}],
              "type": "resource_not_found_exception", "reason": "no such route"}, "status": 404}
        RESOURCE_NOT_FOUND:
          StatusCode: 404
          ResponseTemplates:
            application/json: >-
              {"error": {"root_cause": [{"type": "resource_not_found_exception", "reason": "no such route"}],
              "type": "resource_not_found_exception", "reason": "no such route"}, "status": 404}
        ACCESS_DENIED:
          StatusCode: 403
          ResponseTemplates:
            application/json: >-
              {"error": {"root_cause": [{"type": "security_exception", "reason": "the gateway denied access"}],
              "type": "security_exception", "reason": "the gateway denied access"}, "status": 403}
        WAF_FILTERED:
          StatusCode: 403
          ResponseTemplates:
            application/json: >-
              {"error": {"root_cause": [{"type": "security_exception", "reason": "the firewall blocked the request"}],
              "type": "security_exception", "reason": "the firewall blocked the request"}, "status": 403}
        REQUEST_TOO_LARGE:
          StatusCode: 413
          ResponseTemplates:
            application/json: >-
              {"error": {"root_cause": [{"type": "content_too_large_exception", "reason": "the request is too large"}],
              "type": "content_too_large_exception", "reason": "the request is too large"}, "status": 413}
        UNSUPPORTED_MEDIA_TYPE:
          StatusCode: 415
          ResponseTemplates:
            application/json: >-
              {"error": {"root_cause": [{"type": "illegal_argument_exception", "reason": "unsupported content type or encoding"}],
              "type": "illegal_argument_exception", "reason": "unsupported content type or encoding"}, "status": 415}
        THROTTLED:
          StatusCode: 429
          ResponseParameters: {Headers: {Retry-After: "'1'"}}
          ResponseTemplates:
            application/json: >-
              {"error": {"root_cause": [{"type": "rejected_execution_exception", "reason": "too many requests"}],
              "type": "rejected_execution_exception", "reason": "too many requests"}, "status": 429}
        DEFAULT_4XX:
          StatusCode: 400
          ResponseTemplates:
            application/json: >-
              {"error": {"root_cause": [{"type": "illegal_argument_exception", "reason": "the gateway could not read the request"}],
              "type": "illegal_argument_exception", "reason": "the gateway could not read the request"}, "status": 400}
        # Sent when Lambda throttles the function, and also when the function ran and crashed.
        INTEGRATION_FAILURE:
          StatusCode: 503
          ResponseParameters: {Headers: {Retry-After: "'1'"}}
          ResponseTemplates:
            application/json: >-
              {"error": {"root_cause": [{"type": "unavailable_exception", "reason": "the function failed or could not be invoked, and the request may have been applied"}],
              "type": "unavailable_exception", "reason": "the function failed or could not be invoked, and the request may have been applied"}, "status": 503}
        INTEGRATION_TIMEOUT:
          StatusCode: 504
          ResponseParameters: {Headers: {Retry-After: "'1'"}}
          ResponseTemplates:
            application/json: >-
              {"error": {"root_cause": [{"type": "timeout_exception", "reason": "the function did not respond in time"}],
              "type": "timeout_exception", "reason": "the function did not respond in time"}, "status": 504}
        DEFAULT_5XX:
          StatusCode: 502
          ResponseTemplates:
            application/json: >-
              {"error": {"root_cause": [{"type": "internal_server_error", "reason": "the gateway could not process the function's result"}],
              "type": "internal_server_error", "reason": "the gateway could not process the function's result"}, "status": 502}

  CoreLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata: {BuildMethod: makefile, BuildArchitecture: arm64}
    Properties:
      LayerName: !Sub ${AWS::StackName}-core
      ContentUri: layers/core
      CompatibleRuntimes: [python3.14]
      CompatibleArchitectures: [arm64]
      RetentionPolicy: Delete

  Domain:
    Type: AWS::OpenSearchService::Domain
    Condition: CreateDomain
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    UpdatePolicy: {EnableVersionUpgrade: true}
    # With no access policy of its own, the domain admits only what IAM policies in this account allow.
    Properties:
      EngineVersion: !Ref DomainEngineVersion
      ClusterConfig:
        InstanceType: !If [HasInstanceType, !Ref DomainInstanceType, !FindInMap [Layouts, !Ref DomainLayout, InstanceType]]
        InstanceCount: !FindInMap [Layouts, !Ref DomainLayout, Nodes]
        MultiAZWithStandbyEnabled: false
        ZoneAwarenessEnabled: !If [Replicated, true, false]
        ZoneAwarenessConfig: !If
          - Replicated
          - AvailabilityZoneCount: !FindInMap [Layouts, !Ref DomainLayout, Nodes]
          - !Ref AWS::NoValue
      EBSOptions: {EBSEnabled: true, VolumeType: gp3, VolumeSize: !Ref DomainVolumeGiB}
      EncryptionAtRestOptions: {Enabled: true}
      NodeToNodeEncryptionOptions: {Enabled: true}
      DomainEndpointOptions: {EnforceHTTPS: true, TLSSecurityPolicy: Policy-Min-TLS-1-2-PFS-2023-10}
      # IAM sees only the URL, so a body must not name another index.
      AdvancedOptions: {rest.action.multi.allow_explicit_index: "false"}

  # Query Insights stores the text of searches where no erasure reaches it, and CloudFormation has no property for it.
  DomainSetup:
    Type: Custom::DomainSetup
    Condition: CreateDomain
    Properties:
      ServiceToken: !GetAtt SetupFunction.Arn
      ServiceTimeout: 600
      DomainUrl: !Sub https://${Domain.DomainEndpoint}
      # Makes an upgrade of the domain run the function again.
      EngineVersion: !Ref DomainEngineVersion
  # Not a Serverless function, whose Globals could put it in a VPC that has no route to CloudFormation.
  SetupFunction:
    Type: AWS::Lambda::Function
    Condition: CreateDomain
    Metadata: {BuildMethod: makefile}
    Properties:
      Code: functions
      Handler: setup.app.handler
      Runtime: python3.14
      Architectures: [arm64]
      Layers: [!Ref CoreLayer]
      MemorySize: 256
      Timeout: 540
      Role: !GetAtt SetupRole.Arn
      LoggingConfig: {LogGroup: !Ref SetupLogs}
  SetupLogs:
    Type: AWS::Logs::LogGroup
    Condition: CreateDomain
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-setup
      RetentionInDays: !Ref LogRetentionDays
  SetupRole:
    Type: AWS::IAM::Role
    Condition: CreateDomain
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      Policies:
        - PolicyName: setup
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt SetupLogs.Arn
              - Effect: Allow
                Action: es:ESHttpPut
                Resource: [!Sub "${Domain.Arn}/_insights/settings", !Sub "${Domain.Arn}/_cluster/settings"]

  # Any function can encounter a conversation's pending tasks, and completes them, so all may write an org's indices.
  SharedPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ssm:GetParameters
            Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/threadkeep/${AWS::StackName}/*
          - Effect: Allow
            Action: es:ESHttpPost
            Resource: !Split
              - " "
              - !Sub
                - >-
                  ${Indices}-conversations-*/_mget ${Indices}-conversations-*/_search ${Indices}-conversations-*/_refresh
                  ${Indices}-messages-*/_mget ${Indices}-messages-*/_search ${Indices}-messages-*/_refresh
                  ${Indices}-write-conversations-*/_bulk ${Indices}-write-messages-*/_bulk ${Indices}-messages-*/_delete_by_query
                  ${Indices}-keys/_mget ${Indices}-jobs/_mget ${Indices}-write-jobs/_bulk ${Indices}-write-audit/_bulk
                - Indices: !Sub
                    - arn:${AWS::Partition}:es:${AWS::Region}:${AWS::AccountId}:domain/${Name}/${IndexPrefix}
                    - Name: !If [CreateDomain, !Ref Domain, !Ref ExistingDomainName]
          - Effect: Allow
            Action: es:ESHttpPut
            Resource: !Split
              - " "
              - !Sub
                - >-
                  ${Indices}-jobs ${Indices}-jobs/_alias/${IndexPrefix}-write-jobs
                  ${Indices}-audit ${Indices}-audit/_alias/${IndexPrefix}-write-audit
                  ${Indices}-jobs/_mapping ${Indices}-audit/_mapping
                  ${Indices}-conversations-*/_mapping ${Indices}-messages-*/_mapping ${Indices}-messages-*/_settings
                - Indices: !Sub
                    - arn:${AWS::Partition}:es:${AWS::Region}:${AWS::AccountId}:domain/${Name}/${IndexPrefix}
                    - Name: !If [CreateDomain, !Ref Domain, !Ref ExistingDomainName]
          - Effect: Allow
            Action: es:ESHttpGet
            Resource: !Sub
              - arn:${AWS::Partition}:es:${AWS::Region}:${AWS::AccountId}:domain/${Name}/${IndexPrefix}-*/_mapping
              - Name: !If [CreateDomain, !Ref Domain, !Ref ExistingDomainName]
          - !If
            - InVpc
            - Effect: Allow
              Action:
                - ec2:AssignPrivateIpAddresses
                - ec2:CreateNetworkInterface
                - ec2:DeleteNetworkInterface
                - ec2:DescribeNetworkInterfaces
                - ec2:DescribeSubnets
                - ec2:UnassignPrivateIpAddresses
              Resource: "*"
              # These are for Lambda itself. Calls from function code carry this key.
              Condition: {"Null": {lambda:SourceFunctionArn: "true"}}
            - !Ref AWS::NoValue
  # A * in an allowed resource also matches a list of indices, such as "<prefix>-messages-a,<prefix>-audit", an index
  # pattern, and either one percent-encoded. ${!*} reaches IAM as its policy variable for a literal asterisk.
  DenyPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Action: es:ESHttpPut
            Resource: !Split
              - " "
              - !Sub
                - ${Any},* ${Any}${!*}* ${Any}%*
                - Any: !Sub arn:${AWS::Partition}:es:*:*:domain/*
          - Effect: Deny
            Action: es:ESHttpPost
            Resource: !Split
              - " "
              - !Sub
                - >-
                  ${Any},*/_delete_by_query ${Any}${!*}*/_delete_by_query ${Any}%*/_delete_by_query
                  ${Any},*/_bulk ${Any}${!*}*/_bulk ${Any}%*/_bulk
                - Any: !Sub arn:${AWS::Partition}:es:*:*:domain/*
          # An org's two indices are deleted in one request, so a list of two cannot be denied as such.
          - Effect: Deny
            Action: es:ESHttpDelete
            Resource: !Split
              - " "
              - !Sub
                - >-
                  ${Any},*,* ${Any}${!*}* ${Any}%*
                  ${Any},${IndexPrefix}-audit* ${Any},${IndexPrefix}-keys* ${Any},${IndexPrefix}-jobs* ${Any},${IndexPrefix}-write-*
                - Any: !Sub arn:${AWS::Partition}:es:*:*:domain/*
  NewOrgPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: es:ESHttpPut
            Resource: !Split
              - " "
              - !Sub
                - >-
                  ${Indices}-conversations-* ${Indices}-messages-*
                - Indices: !Sub
                    - arn:${AWS::Partition}:es:${AWS::Region}:${AWS::AccountId}:domain/${Name}/${IndexPrefix}
                    - Name: !If [CreateDomain, !Ref Domain, !Ref ExistingDomainName]
  JobsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: es:ESHttpPost
            Resource: !Split
              - " "
              - !Sub
                - >-
                  ${Indices}-jobs/_search ${Indices}-jobs/_refresh ${Indices}-keys/_refresh ${Indices}-keys/_delete_by_query
                - Indices: !Sub
                    - arn:${AWS::Partition}:es:${AWS::Region}:${AWS::AccountId}:domain/${Name}/${IndexPrefix}
                    - Name: !If [CreateDomain, !Ref Domain, !Ref ExistingDomainName]
          - Effect: Allow
            Action: es:ESHttpDelete
            Resource: !Split
              - " "
              - !Sub
                - >-
                  ${Indices}-conversations-* ${Indices}-messages-*
                - Indices: !Sub
                    - arn:${AWS::Partition}:es:${AWS::Region}:${AWS::AccountId}:domain/${Name}/${IndexPrefix}
                    - Name: !If [CreateDomain, !Ref Domain, !Ref ExistingDomainName]
          - Effect: Allow
            Action: es:ESHttpGet
            Resource: !Sub
              - arn:${AWS::Partition}:es:${AWS::Region}:${AWS::AccountId}:domain/${Name}/_cat/indices/${IndexPrefix}-*
              - Name: !If [CreateDomain, !Ref Domain, !Ref ExistingDomainName]
          # The settings version is the one document of the keys index that this allows to be written.
          - Effect: Allow
            Action: es:ESHttpPut
            Resource: !Split
              - " "
              - !Sub
                - >-
                  ${Indices}-write-keys/_doc/settings-version
                  ${Indices}-keys ${Indices}-keys/_alias/${IndexPrefix}-write-keys ${Indices}-keys/_mapping
                - Indices: !Sub
                    - arn:${AWS::Partition}:es:${AWS::Region}:${AWS::AccountId}:domain/${Name}/${IndexPrefix}
                    - Name: !If [CreateDomain, !Ref Domain, !Ref ExistingDomainName]
          # To lift a full disk's write block, so that a key can be revoked and an org erased.
          - Effect: Allow
            Action: es:ESHttpPut
            Resource: !Split
              - " "
              - !Sub
                - ${Indices}-keys/_settings ${Indices}-audit/_settings ${Indices}-jobs/_settings
                - Indices: !Sub
                    - arn:${AWS::Partition}:es:${AWS::Region}:${AWS::AccountId}:domain/${Name}/${IndexPrefix}
                    - Name: !If [CreateDomain, !Ref Domain, !Ref ExistingDomainName]
          - Effect: Allow
            Action: ssm:DeleteParameters
            Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/threadkeep/${AWS::StackName}/orgs/*

  ConversationsFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      CodeUri: functions
      Handler: conversations.app.handler
      Role: !GetAtt ConversationsRole.Arn
      LoggingConfig: {LogGroup: !Ref ConversationsLogs}
      Events:
        Conversations:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_memory/conversations"}
        Conversation:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_memory/conversations/{conversation_id}"}
  ConversationsLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-conversations
      RetentionInDays: !Ref LogRetentionDays
  ConversationsRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      ManagedPolicyArns: [!Ref SharedPolicy, !Ref DenyPolicy, !Ref NewOrgPolicy]
      Policies:
        - PolicyName: conversations
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt ConversationsLogs.Arn

  MessagesFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      CodeUri: functions
      Handler: messages.app.handler
      Role: !GetAtt MessagesRole.Arn
      LoggingConfig: {LogGroup: !Ref MessagesLogs}
      Events:
        Messages:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_memory/conversations/{conversation_id}/messages"}
        Bulk:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_memory/conversations/{conversation_id}/messages/_bulk"}
        Retract:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_memory/conversations/{conversation_id}/messages/_retract"}
        Message:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_memory/messages/{message_id}"}
        Traces:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_memory/messages/{message_id}/traces"}
  MessagesLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-messages
      RetentionInDays: !Ref LogRetentionDays
  MessagesRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      ManagedPolicyArns: [!Ref SharedPolicy, !Ref DenyPolicy]
      Policies:
        - PolicyName: messages
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt MessagesLogs.Arn

  SearchFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      CodeUri: functions
      Handler: search.app.handler
      Role: !GetAtt SearchRole.Arn
      LoggingConfig: {LogGroup: !Ref SearchLogs}
      Events:
        Conversations:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_memory/conversations/_search"}
        Messages:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_memory/conversations/{conversation_id}/messages/_search"}
        AllMessages:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_memory/messages/_search"}
  SearchLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-search
      RetentionInDays: !Ref LogRetentionDays
  SearchRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      ManagedPolicyArns: [!Ref SharedPolicy, !Ref DenyPolicy]
      Policies:
        - PolicyName: search
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt SearchLogs.Arn

  LegacyFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      CodeUri: functions
      Handler: legacy.app.handler
      Role: !GetAtt LegacyRole.Arn
      LoggingConfig: {LogGroup: !Ref LegacyLogs}
      Events:
        Root:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/"}
        Memories:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_ml/memory"}
        Memory:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_ml/memory/{proxy+}"}
  LegacyLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-legacy
      RetentionInDays: !Ref LogRetentionDays
  LegacyRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      ManagedPolicyArns: [!Ref SharedPolicy, !Ref DenyPolicy, !Ref NewOrgPolicy]
      Policies:
        - PolicyName: legacy
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt LegacyLogs.Arn

  AdminFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      CodeUri: functions
      Handler: admin.app.handler
      Role: !GetAtt AdminRole.Arn
      LoggingConfig: {LogGroup: !Ref AdminLogs}
      Events:
        ClusterSettings:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_cluster/settings"}
        Keys:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_security/api/apikey"}
        Key:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_security/api/apikey/{key_id}"}
        Org:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_memory/org/{org}"}
        OrgSummary:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_memory/orgs/{org}"}
        Redact:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_memory/_redact"}
        User:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_memory/users/{user}"}
        Export:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_memory/users/{user}/_export"}
        Erasure:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_memory/erasures/{erasure_id}"}
        Audit:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_memory/audit"}
        Usage:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_memory/usage"}
        Migration:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_memory/migration"}
        Health:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_memory/health"}
        OpenApi:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/_plugins/_memory/openapi.json"}
  AdminLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-admin
      RetentionInDays: !Ref LogRetentionDays
  AdminRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      ManagedPolicyArns: [!Ref SharedPolicy, !Ref DenyPolicy, !Ref JobsPolicy]
      Policies:
        - PolicyName: admin
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt AdminLogs.Arn
              - Effect: Allow
                Action: es:ESHttpPost
                Resource: !Split
                  - " "
                  - !Sub
                    - >-
                      ${Indices}-write-keys/_bulk ${Indices}-keys/_search ${Indices}-audit/_search ${Indices}-audit/_refresh
                    - Indices: !Sub
                        - arn:${AWS::Partition}:es:${AWS::Region}:${AWS::AccountId}:domain/${Name}/${IndexPrefix}
                        - Name: !If [CreateDomain, !Ref Domain, !Ref ExistingDomainName]
              - Effect: Allow
                Action: es:ESHttpGet
                Resource: !Split
                  - " "
                  - !Sub
                    - >-
                      ${Cluster}/_cat/nodes ${Cluster}/_cluster/health
                      ${Cluster}/_cluster/settings ${Cluster}/_cluster/state/blocks
                    - Cluster: !Sub
                        - arn:${AWS::Partition}:es:${AWS::Region}:${AWS::AccountId}:domain/${Name}
                        - Name: !If [CreateDomain, !Ref Domain, !Ref ExistingDomainName]
              - Effect: Allow
                Action: ssm:PutParameter
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/threadkeep/${AWS::StackName}/*

  MaintenanceFunction:
    Type: AWS::Serverless::Function
    # It creates the settings version, which is right only once `admin` records its changes there.
    DependsOn: AdminFunction
    Metadata: {BuildMethod: makefile}
    Properties:
      CodeUri: functions
      Handler: maintenance.app.handler
      Role: !GetAtt MaintenanceRole.Arn
      LoggingConfig: {LogGroup: !Ref MaintenanceLogs}
      Timeout: 300
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Events:
        Schedule:
          Type: Schedule
          Properties: {Schedule: rate(1 minute)}
  MaintenanceLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-maintenance
      RetentionInDays: !Ref LogRetentionDays
  MaintenanceRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      ManagedPolicyArns: [!Ref SharedPolicy, !Ref DenyPolicy, !Ref JobsPolicy]
      Policies:
        - PolicyName: maintenance
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt MaintenanceLogs.Arn

  MigrationFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      CodeUri: functions
      Handler: migration.app.handler
      Role: !GetAtt MigrationRole.Arn
      LoggingConfig: {LogGroup: !Ref MigrationLogs}
      Timeout: 900
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Environment:
        Variables:
          THREADKEEP_LEGACY_URL: !Ref LegacyUrl
          THREADKEEP_LEGACY_CREDENTIALS_PARAMETER: !Ref LegacyCredentialsParameter
      Events:
        Schedule:
          Type: Schedule
          Properties: {Schedule: rate(1 minute)}
  MigrationLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-migration
      RetentionInDays: !Ref LogRetentionDays
  MigrationRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      ManagedPolicyArns: [!Ref SharedPolicy, !Ref DenyPolicy, !Ref NewOrgPolicy]
      Policies:
        - PolicyName: migration
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt MigrationLogs.Arn
              # The source's index names are chosen at run time, so it is the operation that is limited.
              - Effect: Allow
                Action: es:ESHttpGet
                Resource: !Split
                  - " "
                  - !Sub
                    - ${Source}/*/_stats/docs ${Source}/*/_field_caps
                    - Source: !If
                        - HasLegacyDomain
                        - !Ref LegacyDomainArn
                        - !Sub
                          - arn:${AWS::Partition}:es:${AWS::Region}:${AWS::AccountId}:domain/${Name}
                          - Name: !If [CreateDomain, !Ref Domain, !Ref ExistingDomainName]
              - Effect: Allow
                Action: es:ESHttpPost
                Resource: !Sub
                  - ${Source}/*/_search
                  - Source: !If
                      - HasLegacyDomain
                      - !Ref LegacyDomainArn
                      - !Sub
                        - arn:${AWS::Partition}:es:${AWS::Region}:${AWS::AccountId}:domain/${Name}
                        - Name: !If [CreateDomain, !Ref Domain, !Ref ExistingDomainName]
              - !If
                - HasLegacyCredentials
                - Effect: Allow
                  Action: ssm:GetParameters
                  Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter${LegacyCredentialsParameter}
                - !Ref AWS::NoValue

  AlarmTopic:
    Type: AWS::SNS::Topic
    Properties:
      Subscription: !If [HasAlarmEmail, [{Protocol: email, Endpoint: !Ref AlarmEmail}], !Ref AWS::NoValue]
  ServerErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The API responded to five or more requests with a 5xx in five minutes.
      Namespace: AWS/ApiGateway
      MetricName: 5XXError
      Dimensions: [{Name: ApiName, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 5
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
  StuckJobAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A delete, erasure or rewrite has been unfinished for an hour.
      Namespace: Threadkeep
      MetricName: OldestJobAgeSeconds
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 3600
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
  MaintenanceFailingAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The maintenance function has been failing for 15 minutes, so jobs may not be finishing.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref MaintenanceFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
  MigrationFailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The migration failed. GET /_plugins/_memory/migration gives the cause.
      Namespace: Threadkeep
      MetricName: MigrationFailed
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
  DomainRedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A primary shard is unassigned, so some data cannot be read or written.
      Namespace: AWS/ES
      MetricName: ClusterStatus.red
      Dimensions:
        - {Name: DomainName, Value: !If [CreateDomain, !Ref Domain, !Ref ExistingDomainName]}
        - {Name: ClientId, Value: !Ref AWS::AccountId}
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
  DomainYellowAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Replicated
    Properties:
      AlarmDescription: A replica has been unassigned for half an hour, so some data has one copy.
      Namespace: AWS/ES
      MetricName: ClusterStatus.yellow
      Dimensions:
        - {Name: DomainName, Value: !If [CreateDomain, !Ref Domain, !Ref ExistingDomainName]}
        - {Name: ClientId, Value: !Ref AWS::AccountId}
      Statistic: Minimum
      Period: 300
      EvaluationPeriods: 6
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
  DomainWritesBlockedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The domain rejects writes, for lack of disk or heap.
      Namespace: AWS/ES
      MetricName: ClusterIndexWritesBlocked
      Dimensions:
        - {Name: DomainName, Value: !If [CreateDomain, !Ref Domain, !Ref ExistingDomainName]}
        - {Name: ClientId, Value: !Ref AWS::AccountId}
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
  DomainDiskAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A node has less disk free than DiskAlarmMiB.
      Namespace: AWS/ES
      MetricName: FreeStorageSpace
      Dimensions:
        - {Name: DomainName, Value: !If [CreateDomain, !Ref Domain, !Ref ExistingDomainName]}
        - {Name: ClientId, Value: !Ref AWS::AccountId}
      Statistic: Minimum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: LessThanThreshold
      Threshold: !Ref DiskAlarmMiB
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
  DomainHeapAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A node's heap has been 95% full for 15 minutes.
      Namespace: AWS/ES
      MetricName: JVMMemoryPressure
      Dimensions:
        - {Name: DomainName, Value: !If [CreateDomain, !Ref Domain, !Ref ExistingDomainName]}
        - {Name: ClientId, Value: !Ref AWS::AccountId}
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 95
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

Outputs:
  ApiUrl:
    Value: !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}/v1
  AdminFunctionName:
    Description: What `threadkeep bootstrap` invokes.
    Value: !Ref AdminFunction
  DomainName:
    Value: !If [CreateDomain, !Ref Domain, !Ref ExistingDomainName]
  DomainEndpoint:
    Value: !If [CreateDomain, !Sub "https://${Domain.DomainEndpoint}", !Ref ExistingDomainEndpoint]
  RoleArns:
    Description: The backend roles to map on a domain with fine-grained access control.
    Value: !Join
      - ","
      - - !GetAtt ConversationsRole.Arn
        - !GetAtt MessagesRole.Arn
        - !GetAtt SearchRole.Arn
        - !GetAtt LegacyRole.Arn
        - !GetAtt AdminRole.Arn
        - !GetAtt MaintenanceRole.Arn
        - !GetAtt MigrationRole.Arn
  AlarmTopicArn:
    Value: !Ref AlarmTopic
